"""Making a conversation shorter, while keeping whatever leaves it."""
