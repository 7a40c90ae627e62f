"""The sentences of a message that the person typed, apart from what they quoted or pasted.

Nothing marks a paste, so it is known by its form or by the words that introduce it. Where its end cannot
be seen, what follows is left out or is not `certain`.
"""

import re
from collections.abc import Iterator
from functools import cache
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from mossbook.text.analyser import STOP_WORDS
from mossbook.text.passages import sentences
from mossbook.text.token_budget import blocks

MESSAGE_CHARACTERS = 200_000  # the rest is not read
CODE_NAME = "ǂ"  # fills inline code and short quotations, so that their words are no cues

_CUT = "\0"  # fills what was fenced, tagged or quoted
_LINES = 400
_SENTENCE_CHARACTERS = 500
# People seldom type more than this, so a longer text may be a paste that nothing else gives away.
_TYPED_CHARACTERS, _TYPED_PARAGRAPHS, _PARAGRAPH_CHARACTERS = 800, 5, 600
_TERM_WORDS = 8

_PLAIN = str.maketrans("’\r\u00a0\ufeff\u2028", "'   \n")
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_TAG = r"<!--|-->|<\s{0,3}(/?)\s{0,3}([A-Za-z][\w:.-]{0,60})(?:\s[^<>]{0,500})?>"
_QUOTED = (
    r'(?s)""".{0,20000}?(?:"""|\Z)|```.{0,20000}?(?:```|\Z)|`[^`\n]{1,300}+`|(?<!\w)[bfr]?"[^"]*+"?|“[^”]*+”?'
    r"|„[^“”]*+.?|«[^»]*+»?|「[^」]*+」?|(?<![\w'])['‘](?=\w)(?>[^'‘]|(?<=\w)'(?=\w)){1,2000}+'"
)
_SAYS_SOMETHING = r"[.!?]\s|\n|\b(?:always|never|must|remember|now on|forward)\b"
_ITEM = r"(?:[-*+•]|\d{1,3}[.)])\s++"
_MACHINE = (
    r"\W{0,3}\d{1,4}[-/:]\d\d[-/:]\d\d|[A-Z][a-z]{2} [ \d]\d \d\d:|Traceback \(|File \S++, line|at \S++ ?\("
    r"|\W{0,3}(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAIL(?:ED)?|PASS(?:ED)?|TRACE)\b|npm (?:ERR|WARN|notice)"
    r"|(?i:error|warning|fatal|hint|remote|panic)(?:\[\w++\])?: |[\w.]{0,80}(?:Error|Exception|Warning): "
    r"|diff --git|@@ |(?:\+\+\+|---) \S|\+\S|[$%❯➜] |\S{1,80}@\S{1,80}[$#%] |PS \w:|\S{1,200}:\d++[: ]"
    r"|//|/\*|[{}|\u2500-\u259f⏺⎿]|\[[\w .:/-]{2,40}\][ :](?!\()|.{0,300}(?:[{}]|\);)$|\w++ ?= ?\S"
    r"|(?:def|class|func|function) \w++[(:]|from \S++ import |import \S++$"
)
_DOCUMENT = (
    r"#{1,6} |[-=_*]{3,}+(?:$| ?\w)|(?i:from|to|cc|subject|date|sent|title|author|posted by): "
    r"|(?i:begin forwarded|dear \w|(?:hi|hello|hey) (?:all|team|everyone|folks)\b)"
    r"|(?:Hi|Hello|Hey) (?!Claude|Codex)[A-Z]\w++,$|[\w .@-]{1,30}[\[(]?\d\d?:\d\d ?(?:[AP]M)?[\])]?(?::|$)"
    r"|\W{0,2}(?i:user|human|assistant|system|ai|agent|bot|customer|me|claude|chatgpt)\W{0,2}:"
)
_SIGN_OFF = r"(?i:(?:best|kind|warm) (?:regards|wishes)|regards|sincerely|best|cheers|thanks),$|Sent from my "
_SPEAKER = r"[<@*]{0,2}([A-Za-z][a-z]{1,20}+(?: [A-Z][a-z]{1,20}+)?)(?:>|\*{0,2}:\*{0,2}) \S"
_SOURCE = (
    r"(?:e-?mails?|mail|messages?|readme|doc(?:ument(?:ation)?)?s?|articles?|posts?|pages?|threads?|tickets?"
    r"|issues?|comments?|reviews?|transcripts?|chat|conversation|logs?|output|errors?|text|notes|guide"
    r"(?:lines)?"
    r"|snippet|excerpt|file|prompt|reply|response|answer|letter|memo|wiki|slack|policy|spec|draft|contents?"
    r"|\w++\.md)"
)
_REWORK = r"(?:summari[sz]e|translate|proofread|rewrite|rephrase|paraphrase|reword|tl;?dr|critique|reply to)"
_INTRODUCES = (
    r"\b(?:wrote|writes|said|says?|reads|states|sent(?: me| us)?(?: this)?|told (?:me|us)|replied|posted"
    r"|pasted|pasting|copied|forwarded|quote|e\.g\.|example|(?:got|found|saw|read|at|about|of|check) this"
    r"|according to [^:]{1,40}|(?:think|mean|true|right|correct)\?*+) ?:(?!\S)"
    r"|\b(?:here(?:'s| is| are)|below is|this is (?:from|an?"
    rf"|what))\b[^:.\n]{{0,50}}\b{_SOURCE}\b[^:\n]{{0,80}}?(?:[:.](?!\S)|$)"
    rf"|\b{_SOURCE}(?: (?:from|by|of|below|i|we)\b[^:.]{{0,50}})?:(?!\S)"
    rf"|\b{_REWORK}\b(?:[^:.]{{0,60}}:|[^:.]{{0,20}}\b(?:this|following|below)\b[^:.]{{0,40}}(?:\.|$))"
    r"|\b(?:(?:sent|forwarded|posted|wrote|pasted|pasting|copied|received)(?: me| us)? this|this (?:is )?from"
    r"|(?:found|saw|got|read) this (?:on|in|at|from))\b[^:.]{0,50}(?:[:.]|$)"
)
_LOOKS_BACK = (
    rf"\b(?:the|text|message) above\b|^\W{{0,3}}(?:\^|(?:please |can you )?{_REWORK} (?:this|that"
    rf"|it)\W{{0,3}}$)"
)
_LABELS = """
remember memorize memorise note rule convention reminder important also tip fyi btw ps todo first second
then now context goal task bug question henceforth no ok and
"""

_compiled = cache(re.compile)


class Sentence(NamedTuple):
    start: int
    end: int
    words: str  # as long as the sentence, in lower case, with `CODE_NAME` for code and quotations
    paragraph: int
    is_item: bool  # it begins an item of a list
    certain: bool  # false where it may have been pasted


class _Line(NamedTuple):
    start: int
    end: int
    paragraph: int
    certain: bool


def typed_sentences(message: str, *, with_pasted: bool = False) -> list[Sentence]:
    """`with_pasted` adds prose that nothing encloses, such as the notes of a meeting."""
    view = _masked(message[:MESSAGE_CHARACTERS].translate(_PLAIN))
    if with_pasted:
        lines = [each for each in _lines(view) if not _is_machine(view[each.start : each.end])]
    else:
        lines = _typed_lines(view)
    is_short = (
        len(message) <= MESSAGE_CHARACTERS
        and sum(line.end - line.start for line in lines) <= _TYPED_CHARACTERS
        and len({each.paragraph for each in lines if not _is_item(view, each.start)}) <= _TYPED_PARAGRAPHS
    )
    found = []
    for run in _runs(view, lines):
        certain = run.certain and is_short and run.end - run.start <= _PARAGRAPH_CHARACTERS
        item = _compiled(_ITEM).match(view, run.start, run.end)
        first = item.end() if item else run.start
        for start, end in sentences(view[first : run.end]):
            words = view[first + start : first + end].translate(_LOWER)
            for piece in _compiled(r"[^\0\s][^\0]*+").finditer(words):
                text, at = piece[0].rstrip(), first + start + piece.start()
                if len(text) <= _SENTENCE_CHARACTERS:
                    is_item, is_whole = bool(item) and at == first, _CUT not in words
                    found.append(
                        Sentence(at, at + len(text), text, run.paragraph, is_item, certain and is_whole)
                    )
    return found


def _masked(text: str) -> str:
    """The same length, with everything that has a visible start and end filled in."""
    fenced = (
        (each.start, each.end) for each in blocks(text) if each.is_code and not _is_stray(text, each.start)
    )
    text = _filled(text, fenced)
    text = _filled(text, _elements(text)) if "<" in text else text
    if ">" in text:
        text = _filled(text, (each.span(1) for each in _compiled(r"(?m)^ {0,8}>(.*)").finditer(text)))
    has_quotes = any(mark in text for mark in "\"`“„«「‘'")
    return _compiled(_QUOTED).sub(_quotation, text) if has_quotes else text


def _is_stray(text: str, start: int) -> bool:
    """Indentation before a message's only line is no code block."""
    return start == 0 and "\n" not in text.rstrip() and not text.lstrip().startswith(("```", "~~~"))


def _filled(text: str, spans: Iterator[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            start = max(start, position)
            parts += [text[position:start], _CUT * (end - start)]
            position = end
    return "".join([*parts, text[position:]])


def _elements(text: str) -> Iterator[tuple[int, int]]:
    """A lone opening tag within a line is a placeholder, as in `git push <remote>`."""
    opened: dict[str, list[int]] = {}
    for tag in _compiled(_TAG).finditer(text):
        name = (tag[2] or "!").lower()
        if tag[1] or tag[0] == "-->":
            if opened.get(name) or tag[1]:
                yield opened[name].pop() if opened.get(name) else 0, tag.end()
        elif not tag[0].endswith("/>"):
            opened.setdefault(name, []).append(tag.start())
    for name, starts in opened.items():
        for start in starts:
            if name in ("!", "private") or text[max(0, start - 8) : start].rstrip(" ")[-1:] in ("", "\n"):
                yield start, len(text)


def _quotation(found: re.Match[str]) -> str:
    quoted = found[0]
    count = len(quoted.split())
    is_long = count > (3 * _TERM_WORDS if quoted[0] == "`" else _TERM_WORDS) or quoted.startswith("```")
    is_passage = is_long or (count > 2 and _compiled(_SAYS_SOMETHING).search(quoted.lower()))
    return (_CUT if is_passage else CODE_NAME) * len(quoted)


def _typed_lines(view: str) -> list[_Line]:
    kept: list[_Line] = []
    lines = list(_lines(view))
    pasted_from = _document_start(view, lines)
    output, after_output = -1, 0  # the last paragraph of a program's output, and what was kept before it
    for number, line in enumerate(lines[:pasted_from]):
        text = view[line.start : line.end]
        if _is_machine(text):
            if output >= 0:
                del kept[after_output:]
            output, after_output = line.paragraph, len(kept)
        if line.paragraph == output:
            continue
        lower = text.translate(_LOWER)
        if number and _compiled(_LOOKS_BACK).search(lower[:_SENTENCE_CHARACTERS]):
            kept = [each._replace(certain=False) for each in kept]
        line = line._replace(certain=line.certain and output < 0 and not _has_speaker(text))
        end = _introduction_end(lower)
        if end and not view[line.start + end : line.start + end + 20].lstrip().startswith(
            (_CUT, CODE_NAME, ">")
        ):
            return [*kept, line._replace(end=line.start + end)]
        kept.append(line)
    return kept


def _lines(view: str) -> Iterator[_Line]:
    """A line just below a block quote may be more of it."""
    position, paragraph, certain = 0, 0, True
    for line in view.split("\n", _LINES)[:_LINES]:
        if line.strip(f"{_CUT}> \t"):
            yield _Line(
                position + len(line) - len(line.lstrip()), position + len(line.rstrip()), paragraph, certain
            )
        else:
            paragraph, certain = paragraph + 1, ">" not in line
        position += len(line) + 1


def _document_start(view: str, lines: list[_Line]) -> int:
    """The first line of an e-mail, a document or a chat. Each is taken to run to the message's end."""
    speakers: list[int] = []
    for number, line in enumerate(lines):
        text = view[line.start : line.end]
        if _compiled(_DOCUMENT).match(text):
            return min([number, *speakers])
        if 0 < number >= len(lines) - 4 and _compiled(_SIGN_OFF).match(text):
            return 0
        if _has_speaker(text):
            speakers.append(number)
    return speakers[0] if len(speakers) > 1 else len(lines)


def _has_speaker(line: str) -> bool:
    speaker = _compiled(_SPEAKER).match(line)
    return speaker is not None and set(_LABELS.split()).isdisjoint(speaker[1].lower().split())


def _is_machine(line: str) -> bool:
    if _compiled(_MACHINE).match(line):
        return True
    own = line[:_SENTENCE_CHARACTERS].replace(_CUT, "").replace(CODE_NAME, "")
    return len(own) > 20 and sum(each.isalpha() or each == " " for each in own) < 0.6 * len(own)


def _introduction_end(line: str) -> int:
    """Where words such as "here is the e-mail:" end, or 0."""
    is_likely = re.search(r":|\b(?:here|this|below|following)", line)  # the pattern is slow, and to compile
    found = _compiled(_INTRODUCES).search(line) if is_likely else None
    return found.end() if found else 0


def _is_item(view: str, start: int) -> bool:
    return _compiled(_ITEM).match(view, start) is not None


def _runs(view: str, lines: list[_Line]) -> list[_Line]:
    """Lines joined where they were only wrapped: in a prompt, a new line is mostly a new thought."""
    runs: list[_Line] = []
    for line in lines:
        if runs and runs[-1].paragraph == line.paragraph and not _is_item(view, line.start):
            before = view[max(runs[-1].start, runs[-1].end - 60) : runs[-1].end]
            is_open = before.endswith(",") or before.split()[-1] in STOP_WORDS
            if len(before) == 60 and (is_open or view[line.start].islower()):
                runs[-1] = runs[-1]._replace(end=line.end)
                continue
        runs.append(line)
    return runs
