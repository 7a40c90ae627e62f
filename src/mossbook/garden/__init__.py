"""Tidying memory through plans that a person can review and undo."""
