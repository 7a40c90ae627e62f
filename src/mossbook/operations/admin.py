"""Looking after a store: backups, the check-up, access tokens, imports and background work."""
