"""A hook's event as JSON data, whatever its host. It holds all that was read on the host's machine."""

from typing import Any, NotRequired, TypedDict

START_TOKENS, PROMPT_TOKENS = 1500, 400  # the most that a hook injects

TOO_SLOW = "The search for a prompt took too long. On a slow machine, raise the setting `prompt_seconds`."


class Message(TypedDict):
    role: str  # user or assistant
    text: str
    at: str | None
    key: str | None  # its `source_key`; None for one that is not to be captured
    cause: NotRequired[str]  # the slash command of which the text is the arguments, or a plan's approval


def as_typed(message: Message) -> str:
    return f"{message.get('cause', '')} {message['text']}".strip()


class Rewound(TypedDict):
    """An exchange that the person took back."""

    prompt: str
    exchange: str
    keys: list[str]  # of its messages


class Note(TypedDict):
    """A fix or a log, drawn from the transcript."""

    kind: str  # fix or log
    key: str  # the same for the same fix, or the same piece of work
    occurrence: str  # the same only when one place in a conversation is read again
    text: str
    summary: str | None
    quote: str | None  # what it was drawn from
    began: str | None
    at: str | None
    details: dict[str, Any]


class Event(TypedDict):
    moment: str  # start, subagent, prompt, edit, reply, compact or end; or catch-up, after a killed session
    host: str
    session: str  # the handle
    worktree: str
    branch: str | None
    capture: bool  # the person's consent
    cause: NotRequired[str]  # why a session starts or ends, in the host's word
    at: NotRequired[str]  # when it happened, if not now
    messages: NotRequired[list[Message]]  # at a prompt, the prompt
    todo_changes: NotRequired[list[dict[str, Any]]]
    files: NotRequired[list[str]]
    rewound: NotRequired[list[Rewound]]  # with any, `todo_changes` and `files` are the whole conversation's
    began: NotRequired[str]  # and this is when that began
    held: NotRequired[list[str]]  # short ids of the memories that a fork has from its parent
    state_file: NotRequired[dict[str, Any]]
    taken: NotRequired[dict[str, int]]  # the `tokens` and `memories` that a member's own bank has used
    learn: NotRequired[bool]  # the person's consent, as for `capture`
    notes: NotRequired[list[Note]]
    instructions: NotRequired[list[list[int]]]  # a sketch of each line that the host loads by itself
