"""The one way out of the sandbox: a proxy in the harness, with a policy for each command."""
