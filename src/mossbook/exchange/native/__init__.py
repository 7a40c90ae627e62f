"""Our own export format."""
