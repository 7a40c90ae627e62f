"""The tags that wrap what is put into a prompt. No stored text can close or forge them."""

import re
from collections.abc import Mapping

CONTEXT_TAG = "knowledge_base_context"

# Only these are escaped, so that code and markup in a memory reach the agent as they were written.
_RESERVED = re.compile(
    rf"<(?=[\s/\\]{{0,40}}(?:{CONTEXT_TAG}|document|memory|checkpoint|user_prompt|system[-_]reminder)(?![\w-]))",
    re.IGNORECASE,
)
_IN_ATTRIBUTE = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": " ", "\r": " "})


def inert(text: str) -> str:
    return _RESERVED.sub("&lt;", text)


def element(tag: str, text: str, attributes: Mapping[str, str | None] | None = None) -> str:
    listed = "".join(
        f' {name}="{value.translate(_IN_ATTRIBUTE)}"' for name, value in (attributes or {}).items() if value
    )
    return f"<{tag}{listed}>{inert(text)}</{tag}>"


def wrapper(elements: list[str]) -> str:
    return "\n".join([f"<{CONTEXT_TAG}>", *elements, f"</{CONTEXT_TAG}>"]) if elements else ""
