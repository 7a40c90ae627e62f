"""A member's machine: hosts and hooks that work through a team's server."""
