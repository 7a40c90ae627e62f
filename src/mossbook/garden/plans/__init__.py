"""Plans: their model, and reading, validating and applying one."""
