"""Git, workspaces, the sandbox and the ledger: every process starts here."""
