"""Mossbook on a member's machine, whose memory is on a team's server."""
