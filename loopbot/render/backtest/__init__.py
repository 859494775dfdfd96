"""A backtest, for people and for programs."""
