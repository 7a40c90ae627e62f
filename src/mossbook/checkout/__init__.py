"""The code that memories speak of: what a text names in a git checkout, and whether it is still there."""
