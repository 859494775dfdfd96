"""How much of a backlog is read. A file past a limit is refused, never read in part."""

MAX_MARKDOWN_LINES = 200_000
MAX_LIST_DEPTH = 20
MAX_JSON_DEPTH = 64
