"""`mossbook demo`."""
