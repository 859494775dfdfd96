"""What the ledger says of cost and outcomes: `figures` counts, `tables` words, and the rest lay out."""
