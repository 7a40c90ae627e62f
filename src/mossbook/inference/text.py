"""Text made safe to hand to a model."""

_WINDOWS_SEARCHED = 16


def clip(text: str, limit: int) -> str:
    """The start of a text, as valid Unicode. Padding with blanks does not use up the limit."""
    if len(text) > limit:
        text = " ".join(text[: limit * _WINDOWS_SEARCHED].split())[:limit]
    return text if text.isascii() else text.encode("utf-8", "replace").decode()
