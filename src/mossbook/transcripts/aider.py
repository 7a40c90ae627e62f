"""aider's chat history: `#### ` starts a typed line and `> ` one of its own, and the rest is replies.

A reply may have such lines too. aider ends its own with two spaces, unless an editor has trimmed them.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from mossbook.transcripts import turns
from mossbook.transcripts.boilerplate import own_words
from mossbook.transcripts.turns import Chat, Line, ToolCall

HOST = "aider"
FILE = ".aider.chat.history.md"

_STARTED = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d).*+")
_REPORT = re.compile(r"> (?:Tokens: |Applied edit to |Commit \w{7}|\^C|.{0,300}\(Y\)es/)")
_SPOKEN = re.compile(r"/(?:ask|code|architect|context)(?!\S)")
_COMMAND = re.compile(r"!|/[a-z-]{1,30}(?!\S)")
# aider logs what it sends of its own accord as if it had been typed.
_SENT = re.compile(
    r"<blank>$|# Fix any errors below|I ran this command:|# Question: |I've written your instructions in comm"
    r"|Find the \"AI\" comments below|.{0,300}\(Y\)es/\(N\)o"
)
_THINKING = re.compile(r"\A<(think(?:ing-content-\w{32})?)>.*?(?:</\1>|\Z)", re.DOTALL)
_ECHOED = 80  # characters

Run = tuple[str, int, str]  # who wrote it, its first line's number, and its text


def wrote(head: str) -> bool:
    return bool(_STARTED.fullmatch(head.lstrip().partition("\n")[0].replace("\xa0", " ")))


def chats(text: str) -> Iterator[Chat]:
    chat, runs = Chat(HOST, ""), list[Run]()
    for kind, group in groupby(_attributed(text.split("\n")), key=lambda each: each[0]):
        lines = list(group)
        if kind == "start":
            yield chat._replace(lines=list(_lines(runs)))
            chat, runs = Chat(HOST, lines[-1][2], lines[-1][2]), []
        elif kind != "gap":
            runs.append((kind, lines[0][1], "\n".join(each[2] for each in lines).strip()))
    yield chat._replace(lines=list(_lines(runs)))


def _attributed(lines: list[str]) -> Iterator[Run]:
    is_padded = any(each.startswith("#### ") and each.endswith("  ") for each in lines)
    are_notes_padded = any(each.startswith("> ") and each.endswith("  ") for each in lines)
    has_reports = any(each.startswith("> Tokens: ") for each in lines)
    state, blanks, is_open, is_fenced, model_pads, is_command = "start", 1, False, False, False, False
    for index, line in enumerate(lines):
        padded, is_typed = line.endswith("  "), line.startswith("#### ") or line.rstrip() == "####"
        is_typed &= padded or not is_padded
        if not line.strip() and not (state == "note" and padded):
            blanks += 1
            yield "reply" if state == "reply" else "gap", index + 1, ""
            continue
        if (started := _STARTED.fullmatch(line.replace("\xa0", " "))) and not (
            state == "reply" and is_fenced and blanks < 2
        ):
            state, blanks, is_open = "start", 0, False
            yield "start", index + 1, started[1]
            continue
        if state == "reply":
            following = lines[index + 1] if index + 1 < len(lines) else ""
            stands_alone = not following.strip() or following.startswith(("####", ">"))
            # aider leaves two blank lines after a reply, where a model leaves one above a heading.
            is_clear = blanks and not is_fenced and (not model_pads if is_padded else not has_reports)
            is_note = _REPORT.match(line) if is_fenced or model_pads or not are_notes_padded else padded
            if is_typed and stands_alone and (blanks > 1 or is_clear):
                state = "typed"
            elif blanks and line.startswith(">") and is_note:
                state = "note"
        elif is_typed and state == "typed" and blanks and not is_command and has_reports:
            state = "reply"  # which starts with a heading
        elif is_typed and (blanks or not is_open):
            state = "typed"
        elif is_open or (
            line.startswith(">") and (not blanks or padded or state == "start" or _REPORT.match(line))
        ):
            state = "note"
        elif blanks or state == "typed":
            state = "reply"
        # Of a note of several lines, only the first is marked and only the last is padded.
        is_open = state == "note" and are_notes_padded and not padded
        is_fenced = state == "reply" and is_fenced != line.lstrip().startswith("```")
        model_pads = state == "reply" and (model_pads or padded)
        if state == "typed" and blanks:
            is_command = bool(_COMMAND.match(line, 5) or _SENT.match(line[5:].rstrip() or "<blank>"))
        blanks = 0
        yield state, index + 1, line[5:].rstrip() if state == "typed" else line


def _lines(runs: list[Run]) -> Iterator[tuple[int, Line]]:
    """The replies to one prompt are one message, since aider asks again by itself when an edit fails."""
    replies: list[Run] = []
    asked, edited = None, set[str]()
    for kind, number, text in [*runs, ("end", 0, "")]:
        if kind == "reply":
            replies.append((kind, number, text))
        elif kind == "note":
            for path in re.findall(r"(?m)^> Applied edit to (.{1,400})", text):
                edited.add(path.strip())
                yield number, Line("assistant", tool_calls=(ToolCall("edit", {"path": path.strip()}),))
        elif kind == "end" or not _is_repeat(text, asked, replies):
            if said := turns.joined([_prose(each[2], edited) for each in replies]):
                yield replies[0][1], Line("assistant", said)
            spoken = _SPOKEN.match(text)
            asked, replies = text[spoken.end() :].strip() if spoken else text, []
            edited = set()
            is_typed = spoken or not (_COMMAND.match(text) or _SENT.match(text))
            if asked:
                yield number, Line("user", own_words(asked) if is_typed else "")


def _is_repeat(text: str, asked: str | None, replies: list[Run]) -> bool:
    """What follows `/ask` is logged twice, and an architect's reply is logged as the editor's prompt."""
    if not replies:
        return text == asked
    said, replied = ("".join(each.split())[-_ECHOED:] for each in (text, _THINKING.sub("", replies[-1][2])))
    return said == replied


def _without_files(lines: list[str], edited: set[str]) -> list[str]:
    """Other edit formats give a whole file under its name, or a diff. Aider's note marks them as edits."""
    kept: list[str] = []
    fence = ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        is_opening = line.startswith("```") and not following.startswith("<<<<<<< SEARCH")
        is_named = is_opening and bool(kept) and kept[-1].strip("#*`: ") in edited
        if fence:
            fence = "" if line.rstrip() == fence else fence
        elif is_named or (edited and line.rstrip() == "```diff" and following.startswith("--- ")):
            fence = line[: len(line) - len(line.lstrip("`"))]
            del kept[len(kept) - is_named :]
        else:
            kept.append(line)
    return kept


def _prose(reply: str, edited: set[str]) -> str:
    """Without thinking, and without the blocks that are edits."""
    kept: list[str] = []
    is_edit = is_after_edit = False
    for line in _without_files(_THINKING.sub("", reply).split("\n"), edited):
        if line.startswith("<<<<<<< SEARCH"):
            is_edit = True
            if kept and kept[-1].startswith("```"):
                del kept[-2 if len(kept) > 1 and len(kept[-2].split()) == 1 else -1 :]  # and the file's name
        elif is_edit:
            is_after_edit = line.startswith(">>>>>>> REPLACE")
            is_edit = not is_after_edit
        else:
            kept += [] if is_after_edit and line.startswith("```") else [line]
            is_after_edit = False
    return own_words(re.sub(r"\n{3,}", "\n\n", "\n".join(kept)))
