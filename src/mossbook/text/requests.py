"""What a prompt asks about: its requests, its pasted errors, and whether it leans on what came before."""

import re

from mossbook.text.analyser import keywords
from mossbook.text.language import FOLLOWS, PREAMBLE, REFERS_BACK, asks, is_generic, wants_answer

MOST_QUERIES = 5

_ERROR_CHARACTERS = 300
_LONG = 40  # words; one request is lost in a longer text
_FEW_WORDS, _SOME_WORDS = 3, 6  # that could name a subject

# The frames of Python, of JavaScript, Java and C#, of Ruby, Go and Rust, and of pytest's short form.
_FRAME = (
    r"\s*+(?:File \"[^\"]++\", line \d|at \S.{0,300}(?:\)|:\d++|:line \d++)$|(?:from )?\S++(?<=:in) "
    r"|\S+?\.\w{1,4}:\d++(?:: in \S++| \+0x\w++|:\d++|:)?$|\d++: +(?:0x\w++ - )?\S+?::"
    r"|[\w/-]++\.\S{1,200}?\((?:\{?0x|(?:\.\.\.)?\)$)|\.\.\. \d++ more$|[~^]++$"
    r"|Traceback \(most|goroutine \d|stack backtrace:"
    r"|During handling of the above|The above exception was)"
)
_ERROR = (
    r"\s*+(?:E {2,}\S|npm (?:ERR!|error) |(?:Caused by: |Uncaught |Exception in thread \S++ )"
    r"|[\w.$:]*?(?:Error|Exception)\b(?: \[\w++\])?(?::|$)|(?i:error|fatal|panic)(?:\[\w++\]| [A-Z]++\d++)?:"
    r"|\S++(?<=:) (?:fatal )?error\b|\S++(?<=\d:in) .{0,100}?['’]: )"
)
_ITEM = r"\s*+(?:[-*•]|\(?\d{1,2}[.)])\s++"
_BREAK = (
    r"(?i)(?<=[.?!;])\s(?=\s*+\w)|(?<=[。！？；])|,? (?=(?:and )?(?:after that|while you['’]re)\b)"
    r"|(?:,| and) (?=(?:also|then)\b)"
)
_VERBS = (
    "add bump build change check clean commit convert create delete deploy document drop enable disable fix"
    " implement install look make merge migrate move open publish push refactor regenerate release"
    " remove rename replace restart revert review rewrite rotate run send set ship split"
    " switch test update upgrade write"
)
_ORDER = (
    rf"{PREAMBLE}(?>(?:and|also|then|next|finally|first|second|third|lastly|after that"
    r"|while you['’]re \w++ \w++|please"
    r"|let['’]s|(?:can|could) you|(?:we|i|you) (?:also )?(?:need|have|want)(?: you)? to)\b\W*+)*+"
    rf"(?:{'|'.join(_VERBS.split())})\b"
)
_IN_VIEW = (
    r"(?i)\b(?:this|these) (?:function|method|class|regex|regexp|line|loop|block|snippet|code|expression"
    r"|variable|query|condition|type|file)s?\b"
)
_ASSENT = r"(?i)\W*+(?:y|yes|yeah|yep|yup|sure|ok|okay|please do|do it|go ahead|go for it|sounds good)\b"


def queries_in(prompt: str) -> list[str]:
    """A pasted error, the prompt without the frames that came with it, and each of several requests."""
    errors, prose = _apart(prompt) if "\n" in prompt else ([], prompt)
    wanted = [*dict.fromkeys(errors[-1:] + errors[:1]), *[prose] * bool(_subject(prose) or not errors)]
    requests = _requests(prose)
    if len(requests) > 1 or len(prose.split()) > _LONG:
        places = MOST_QUERIES - len(wanted)
        if len(requests) > places + 1 and not errors:  # each needs a place more than the whole does
            wanted, places = [], MOST_QUERIES
        size = max(1, -(-len(requests) // places))
        wanted += [" ".join(requests[at : at + size]) for at in range(0, len(requests), size)]
    return list(dict.fromkeys(wanted))


def _apart(prompt: str) -> tuple[list[str], str]:
    """The lines that state an error, and those that are neither that nor a frame."""
    errors, prose, depth = list[str](), list[str](), None
    for line in prompt.splitlines():
        start, indent = line[: 2 * _ERROR_CHARACTERS].rstrip(), len(line) - len(line.lstrip())
        if re.match(_ERROR, start):
            errors.append(start.strip()[:_ERROR_CHARACTERS])
            depth = None
        elif re.match(_FRAME, start):
            depth = indent
        elif depth is None or indent <= depth:  # or else it is a frame's source
            # Python's last line names an exception, whatever that is called.
            is_raised = depth is not None and indent < depth and re.match(r"\s*+[\w.]++: ", start)
            (errors if is_raised else prose).append(start.strip()[:_ERROR_CHARACTERS] if is_raised else line)
            depth = None
    return errors, "\n".join(prose).strip() if errors else prompt


def _requests(prose: str) -> list[str]:
    """Orders and the items of a list, and questions that go with those or stand alone."""
    found, has_order = [], False
    for line in "\n".join(prose.split("```")[::2]).splitlines():
        item = re.match(_ITEM, line)
        for part in [line[item.end() :]] if item else re.split(_BREAK, line):
            is_order = bool(re.match(_ORDER, part[:_ERROR_CHARACTERS]))
            if (is_order or item or asks(part)) and _subject(part):
                found.append(part.strip())
                has_order |= is_order or bool(item)
    is_all_questions = len(found) > 1 and sum(map(len, found)) * 5 >= len(prose) * 4
    return found if has_order or is_all_questions else []


def _subject(text: str) -> set[str]:
    return {each for each in keywords(text) if not is_generic(each)}


def leans_on_earlier(prompt: str) -> bool:
    """True for "now add tests for it", which names no subject of its own."""
    if len(prompt) > _ERROR_CHARACTERS:
        return False
    words = len(_subject(prompt))
    refers = re.search(REFERS_BACK, prompt) or re.search(r"(?i)\b(?:this|that|here|same)\b", prompt)
    return words <= (_SOME_WORDS if re.match(FOLLOWS, prompt) else _FEW_WORDS if refers else -1)


def is_about_code_in_view(prompt: str) -> bool:
    """True for "what does this function do?", which the code answers."""
    return len(prompt) <= _ERROR_CHARACTERS and bool(re.search(_IN_VIEW, prompt)) and wants_answer(prompt)


def is_assent(prompt: str) -> bool:
    return bool(re.match(_ASSENT, prompt)) and not re.search(r"(?i)\b(?:thank|no\b|not\b|wait|stop)", prompt)


def proposal_in(reply: str) -> str:
    """The question with which a reply ends, if it does."""
    return re.split(r"[.!:…] ", reply)[-1] if reply.rstrip("*_ ").endswith(("?", "？")) else ""
