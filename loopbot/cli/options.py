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
_BASE_HELP = "What the change starts from; its settings judge. [default: the default branch]"
base_option = click.option("--base", metavar="REF", help=_BASE_HELP)
head_option = click.option(
    "--head", metavar="REF", default="HEAD", show_default=True, help="The commit to prove."
)
allow_option = click.option(
    "--allow", metavar="PATH", multiple=True, help="Vouch for this file or glob, to lift its hold."
)
