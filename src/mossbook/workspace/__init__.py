"""What every operation runs in: a store, a space, an actor, settings and models."""
