"""The planners, each of which reads memories and returns actions."""
