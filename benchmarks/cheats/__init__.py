"""Changes that leave the code broken and its suite green, and what `loopbot verify` makes of them."""
