"""The events that each host tells us of, and the moment of a conversation that each stands for."""

_CLAUDE_CODE = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "reply",
    "PreCompact": "compact",
    "SessionEnd": "end",
}
MOMENTS = {
    "claude-code": _CLAUDE_CODE,
    "codex": _CLAUDE_CODE,
    "gemini": {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "AfterAgent": "reply",
        "PreCompress": "compact",
        "SessionEnd": "end",
    },
    "cursor": {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "afterAgentResponse": "reply",
        "preCompact": "compact",
        "sessionEnd": "end",
    },
}
EVENTS: dict[str, tuple[str, ...]] = {host: tuple(events) for host, events in MOMENTS.items()}

WITH_TRANSCRIPTS = ("claude-code", "codex")  # that we can read
NO_CONTEXT_ON_PROMPT = ("cursor",)
NO_START_AFTER_COMPACTION = ("gemini",)  # so the next prompt restores the context
