"""Git: the user's checkout, loopbot's own store, and the forge's copy."""
