"""Forgetting: what a session leaves behind is erased, archived, or distilled into the graph."""
