"""Which links name a file of this project on GitLab, and where the token can get it: only from the API."""

import re
from urllib.parse import urlsplit

from loopbot.forge.gitlab.client import Client
from loopbot.forge.http import segment
from loopbot.forge.images import Source, match_below


def source_of(client: Client, by_an_operator: bool, link: str) -> Source | None:
    project, connection = client.project(), client.connection
    api, headers = connection.api_url.rstrip("/") + client.repo, {"PRIVATE-TOKEN": connection.token}
    site = project.web_url[: -len(project.path_with_namespace) - 1]
    name = re.escape(project.path_with_namespace)
    for root in (site, urlsplit(site).path, ""):
        upload = rf"(?:/{name}/(?:-/)?|/-/project/{project.id}/|/)?uploads/([0-9a-f]{{10,32}})/([^/]+)"
        if found := match_below(root, upload, link):
            return Source(f"{api}/uploads/{found[1]}/{segment(found[2])}", headers)
        if found := match_below(root, rf"/{name}/-/raw/([^/]+)/(.+)", link):
            path = f"repository/files/{segment(found[2])}/raw?ref={segment(found[1])}&lfs=true"
            return Source(f"{api}/{path}", headers)
    return None
