"""Markdown backlogs: `outline` finds the blocks, `tasks` picks the tasks, `backlog` edits them."""
