"""Picking up where an agent left off: checkpoints, compression and the continuity score."""
