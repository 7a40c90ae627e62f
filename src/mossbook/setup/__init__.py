"""Registering Mossbook with agent hosts, checking that it works there, and taking it out again."""
