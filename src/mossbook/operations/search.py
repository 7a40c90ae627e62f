"""Searching, and packing context for a prompt."""
