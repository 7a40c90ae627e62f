"""Coding agents' transcripts, as hooks and importers read them. Cheap to import."""

from mossbook.transcripts.actions import Action
from mossbook.transcripts.boilerplate import own_words
from mossbook.transcripts.reader import read_transcript
from mossbook.transcripts.turns import ToolCall, Turn, message_key, session_handle

__all__ = ["Action", "ToolCall", "Turn", "message_key", "own_words", "read_transcript", "session_handle"]
