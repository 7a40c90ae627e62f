"""A section is a module here with `run(bench: Bench) -> Result`, and its name in this list."""

# The largest store is filled in the background until `speed`, so whatever is timed goes after that.
SECTIONS = (
    "rules",
    "quality",
    "feedback",
    "context",
    "start",
    "compression",
    "pairs",
    "changes",
    "redaction",
    "approximation",
    "speed",
    "tidying",
    "hooks",
    "learning",
    "code",
    "bank",
    "importing",
    "writing",
    "embedding",
    "syncing",
    "knowledge",
    "pages",
    "postgresql",
    "team",
)
