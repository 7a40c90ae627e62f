"""Noticing what should outlast a conversation."""
