"""Ranking: pure functions from candidates to an order."""
