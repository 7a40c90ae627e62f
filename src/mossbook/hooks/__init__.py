"""`mossbook hook`: what an agent host runs at a start, a prompt, a reply, a compaction and an end."""
