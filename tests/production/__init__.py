"""What a running server guards against: the wrong caller, the wrong destination and bad input."""
