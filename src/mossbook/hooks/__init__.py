"""`mossbook hook`: what an agent host runs at each moment of a conversation."""
