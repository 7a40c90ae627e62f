"""What a hook's event does to the store, on this machine or on a team's server."""
