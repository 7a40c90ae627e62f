"""Terms and their graph, decisions and skills: ordinary memories, read in their own ways."""
