"""`mossbook garden`."""
