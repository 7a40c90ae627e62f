"""Finding memories: candidates, ranking and packing."""
