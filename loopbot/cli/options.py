"""Options that several commands share."""

import click

forge_option = click.option(
    "--forge",
    type=click.Choice(["auto", "github", "gitlab", "gitea", "local"], case_sensitive=False),
    default="auto",
    envvar="LOOPBOT_FORGE",
    help="Where issues and pull requests are. [default: found from CI's variables or the origin remote]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
