"""GitHub, GitLab, Gitea and the local stand-in, behind one protocol."""
