"""What a run leaves behind: the ledger's branch, and the trace."""
