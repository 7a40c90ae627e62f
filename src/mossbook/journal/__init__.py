"""The one write path, and the operations built on it."""
