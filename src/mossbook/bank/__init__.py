"""The Markdown memory bank."""
