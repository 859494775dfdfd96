"""Where each forge looks for the template of a pull request."""

from collections.abc import Collection

NO_TEMPLATE = "none"
_NAMES = ("pull_request_template.md", "pull_request_template.txt", "pull_request_template")
_PLACES = {
    "github": [folder + name for folder in (".github/", "", "docs/") for name in _NAMES],
    "gitea": [folder + _NAMES[0] for folder in ("", ".gitea/", ".github/")],
    "gitlab": [".gitlab/merge_request_templates/default.md"],
}


def find_template(paths: Collection[str], forge: str) -> str:
    """The one that the forge would offer unasked; on the local forge, any forge's. Empty if there is none."""
    places = _PLACES.get(forge) or [place for each in _PLACES.values() for place in each]
    spelt = {path.lower(): path for path in paths}
    return next((spelt[place] for place in places if place in spelt), "")
