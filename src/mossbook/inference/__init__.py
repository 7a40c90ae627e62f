"""The small local models, and how they are found and loaded."""
