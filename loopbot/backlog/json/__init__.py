"""JSON backlogs: one module per schema, over one editor that changes the text in place."""
