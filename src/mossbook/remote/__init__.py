"""A member's way to a team's server, which the library, the commands, the hooks and the relay share."""
