"""What else runs on GitLab when loopbot is woken, since a pipeline there holds all of a project's jobs."""
