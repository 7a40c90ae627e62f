"""Claude Code's and Codex's transcripts, as hooks and importers read them. Cheap to import."""

from mossbook.exchange.transcripts.boilerplate import own_words
from mossbook.exchange.transcripts.reading import read_transcript
from mossbook.exchange.transcripts.turns import ToolCall, Turn, message_key, session_handle

__all__ = ["ToolCall", "Turn", "message_key", "own_words", "read_transcript", "session_handle"]
