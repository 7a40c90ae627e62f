"""Access tokens for a shared server, and what each may see."""
