"""`mossbook hook`: what an agent host runs at a start, a prompt, an edit, a reply, a compaction and an end."""
