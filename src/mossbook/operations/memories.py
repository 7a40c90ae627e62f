"""Storing, reading, correcting and erasing memories, and their history."""
