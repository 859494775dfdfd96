"""Markdown backlogs: `outline` finds the blocks, `layout` picks the tasks, `backlog` edits them."""
