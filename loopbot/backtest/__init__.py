"""`backtest`: how loopbot would have done on a repository's own history."""
