"""The form of what is put into a prompt. No stored text can close a tag, or pass for a tag or an entry."""

import re
from collections.abc import Iterable, Mapping

CONTEXT_TAG = "knowledge_base_context"
# Opens what `llm_command` is given. An agent keeps a transcript of that, which is known by it.
OWN_PROMPT = "[An automatic request from Mossbook. No person wrote it.]"
OPENING, CLOSING = f"<{CONTEXT_TAG}>\n", f"</{CONTEXT_TAG}>"

_GAP = r"[\s\x00-\x1f\x7f\xad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]"
_NAME = r"[^\W\d][\w:.-]*+"
# A bracket is escaped unless what follows shows it to be an operator, as in `<=`, `<-`, `<3` and `<(`.
# After a space it is a comparison or a redirection, unless the rest reads as a tag.
_OPENS_A_TAG = (
    rf"""[<＜﹤](?=[^\s\d=<>()$&'"`.,;+~…-]|--?[^\W\d][\w-]*+>|{_GAP}++(?:"""
    rf"[!?|｜\\]|/(?![\w.-]++/\w)"
    rf"|{_NAME}(?>{_GAP}++(?!(?i:and|or)\s){_NAME}(?!=|\s*+=\s*+[\"']))*+{_GAP}*+"
    rf"(?:/?\s*+[>＞﹥]|(?<=\s){_NAME}(?:=(?!=)|\s*+=\s*+[\"']))))"
)
_OPENS_AN_ENTRY = rf"(?m)^((?>(?!\n){_GAP})*+)(?=\[[a-z2-7]{{6}}(?: [^\]\n]{{0,999}}+)?\] )"
_IN_LABEL = str.maketrans("[],", "();")
_CITING = "Cite as "
_IN_ATTRIBUTE = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": " ", "\r": " "})


def inert(text: str) -> str:
    """With `&lt;` for each `<` that could open a tag, a comment or a model's marker, whatever its name."""
    has_bracket = "<" in text or "＜" in text or "﹤" in text  # a hook seldom needs to compile the pattern
    return re.sub(_OPENS_A_TAG, "&lt;", text) if has_bracket else text


def attribute(name: str, value: str) -> str:
    return f' {name}="{inert(value.translate(_IN_ATTRIBUTE))}"'


def element(tag: str, text: str, attributes: Mapping[str, str | None] | None = None) -> str:
    listed = "".join(attribute(name, value) for name, value in (attributes or {}).items() if value)
    return f"<{tag}{listed}>{quoted(text)}</{tag}>"


def quoted(text: str) -> str:
    """Inert, and with a backslash before a line that opens as an entry does."""
    return inert(re.sub(_OPENS_AN_ENTRY, r"\1\\", text) if "] " in text else text)


def entry(short_id: str, labels: Iterable[str | None], text: str, notes: Iterable[str] = ()) -> str:
    """`[ID label, label] text`. The text's further lines are indented, so only ours start at the margin."""
    said = ", ".join(" ".join(each.translate(_IN_LABEL).split()) for each in labels if each)
    body = "\n  ".join(quoted("\n".join(text.strip().splitlines())).split("\n"))
    # A bracket at the end of one part must not make a tag with the next.
    return inert("\n".join([f"[{f'{short_id} {said}'.rstrip()}] {body}", *notes]))


def entries(text: str) -> dict[str, str]:
    """Each entry of a block, with its further lines and notes, by short id."""
    return {each[1]: each[0] for each in re.finditer(r"(?m)^\[([a-z2-7]{6})[ \]].*(?:\n[ +!] .*)*", text)}


def stale_note(line: str) -> str:
    return f"! Stale: {inert(line)}"


def citing(base_url: str) -> str:
    return f"{_CITING}[ref:ID]({base_url}/memory/ID)"


def without_citing(text: str) -> str:
    return re.sub(rf"(?m)^{_CITING}\[ref:ID\].*\n", "", text)


def wrapper(elements: list[str]) -> str:
    return OPENING + "\n".join([*elements, CLOSING]) if elements else ""


def merged(reply: str, more: str) -> str:
    """With the elements of a second wrapper inside the reply's own. No stored text can forge its tags."""
    before, closing, after = reply.rpartition(CLOSING)
    if not closing or not more:
        return "\n".join(filter(None, [reply, more]))
    return before + more.removeprefix(OPENING) + after
