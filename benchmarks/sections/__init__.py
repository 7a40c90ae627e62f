"""A section is a module here with `run(bench: Bench) -> Result`, and its name in this list."""

SECTIONS = ("quality", "feedback", "context", "speed", "approximation")
