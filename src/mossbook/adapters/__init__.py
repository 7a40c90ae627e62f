"""Mossbook as the memory of other frameworks."""
