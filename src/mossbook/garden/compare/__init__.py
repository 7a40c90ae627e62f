"""Telling duplicates from contradictions."""
