"""What was done and what worked, folded from a conversation's turns as they come.

A piece of work is a request with its follow-ups. It earns a log once it changes a file or makes a commit,
or, unless it is a question, once it is answered after running something or a longer look.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple, TypedDict

from mossbook.core.event import Note
from mossbook.core.ids import digest
from mossbook.core.plain import iso
from mossbook.learning import fixes
from mossbook.learning.fixes import Failure, Fix
from mossbook.learning.shell import Command, Step, parse, resolved, unquoted, within
from mossbook.text.display import one_line
from mossbook.text.language import FOLLOWS, NEW_TOPIC, PREAMBLE, REFERS_BACK, is_small_talk, wants_answer
from mossbook.text.passages import sentences
from mossbook.text.secrets import redact, without_private
from mossbook.transcripts import Action, Turn

FILES, COMMITS, FOLLOW_UPS = 40, 20, 5  # the most that a log lists
_TEXT_CHARACTERS, _LINE_CHARACTERS, _PATH_CHARACTERS = 240, 100, 300
_READ_CHARACTERS = 20_000
_EFFORT = 4  # tool calls that only look; one that runs something counts for as many
_TOLD = 50
_SHORT_WORDS = 12
_OUTCOMES = 4  # the first and the latest

_RESUMES = rf"{PREAMBLE}(?:go on|continue|carry on|keep going)\b"
_ADDS = r"(?i)\b(?:also|too|as well|commit|push|pr|tests?|anyway|back to)\b|^\W{0,3}and\b"
_ASIDE = r"(?i)\b(?:btw|by the way|(?:quick|side) question|curious|curiosity)\b"
_TAKES_UP = rf"{PREAMBLE}(?:yes|yeah|yep|sure|go ahead|(?:do|fix) (?:it|that|this|so))\b"
_CORRECTS = (
    r"(?i)^\W{0,3}(?:ugh|whoa|argh|wrong|nope|you (?:only|just|never|still|left|didnt))\b"
    r"|\b(?:redo|undo|revert) (?:it|that|those|them)\b|[-,.] nope\b"
)
_CHECKS = r"(?i)(?<![a-z])(?:(?:py|vi|unit)?tests?|jest|rspec|tox|lint|eslint|mypy|tsc|check|clippy|vet)\b"
_TIDYING = r"(?i)\b(?:remov|delet|clean|tid[yi]|rm\b)"
_SCRATCH = (
    r"(?i)\b(?:repro|scratch|temp\b|temporary|tmp|throwaway"
    r"|debug(?:ging)? (?:script|file)|no longer needed)|^rm\b"
)
_NEXT_STEP = (
    r"(?i)^(?:now,? )?(?:let's|let me|i'll|i will)\b|\b(?:we|i) (?:can"
    r"|should|will)(?: now)? (?:submit|proceed)"
)
_CHANGED = r"(?:fixed|added|updated|changed|corrected|implemented|replaced|rewritten|renamed|resolved)"
_ACHIEVED = (
    r"(?i)(?:^|\b(?:i|we)(?:'ve| have)? |\b(?:has been|have been|is"
    rf"|are) )(?:now |successfully )?{_CHANGED}\b"
)
_VERDICT = (
    r"(?i)\b(?:bug|issue|problem|it) (?:has been|is) (?:now )?(?:fixed|resolved)"
    r"|\b(?:fixed|resolved) the (?:bug|issue|problem)[,.]"
)
_PLEASANTRY = (
    r"(?i)(?:(?:all )?done|perfect|great|excellent|sure|ok(?:ay)?|summary|you're (?:absolutely )?right)\W*$"
    r"|let me know|(?:would you like|do you want|want me|shall i|should i|if you(?:'d)? (?:want|like))\b"
    r"|here(?:'s| is) (?:a summary|what)"
)


class Commit(TypedDict):
    hash: str
    subject: str


class Log(TypedDict):
    key: str  # a later log with the same key replaces this one
    request: str
    follow_ups: list[str]
    outcome: str  # empty until there is a final reply
    files: list[str]
    branch: str | None
    commits: list[Commit]
    started: str | None
    at: str | None


class _Piece(TypedDict):
    log: Log
    offset: int  # where it began in the transcript
    is_question: bool
    is_logged: bool
    asked_back: bool  # its last reply put a question to the person
    outcomes: list[str]  # of its first exchange, and of those that changed files


class _Progress(TypedDict):
    pieces: list[_Piece]  # the last that was logged, then any later one that is not
    failures: list[Failure]
    # Of the current exchange:
    request: str
    follow_up: str
    is_question: bool
    effort: int
    achieved: str  # what a reply before the final one said was done
    has_edited: bool
    has_changed: bool


class State(TypedDict):
    root: str
    exchange: str
    offset: int
    before: _Progress  # as the current exchange began, since a hook reads that again
    now: _Progress
    told: dict[str, str]  # the latest records that were given, with a digest of each log


class Advance(NamedTuple):
    state: State
    logs: list[Log]
    fixes: list[Fix]


def advance(state: State | None, turns: Iterable[Turn], *, root: str | None = None) -> Advance:
    """Take in a conversation's next turns, and give the logs and fixes that are new or revised.

    The turns go on from the last ones, or start again at the last exchange or at the very beginning.
    `root` is the project's folder, by default the first one that a turn names. `state` is left as it is.
    """
    blank = _blank([], [])
    state = deepcopy(state) or State(root="", exchange="", offset=0, before=blank, now=blank, told={})
    logs: dict[str, Log] = {}
    found: list[Fix] = []
    for turn in turns:
        if given := root or state["root"] or turn.cwd:
            state["root"] = resolved("", given)
        if turn.step == 0 or turn.exchange != state["exchange"]:
            _enter(state, turn)
        progress = state["now"]
        found += _act(progress, turn, state["root"] or ".")
        if turn.is_final and progress["pieces"]:
            _conclude(progress, turn)
        elif turn.role == "assistant" and progress["effort"]:
            progress["achieved"] = _achieved(turn.text, progress["achieved"])
        if log := _revised(progress, turn):
            logs[log["key"]] = log
    told = state["told"]
    marks = {key: digest(repr(log)) for key, log in logs.items()} | {each["occurrence"]: "" for each in found}
    state["told"] = dict(list((told | marks).items())[-_TOLD:])
    revised = [log for key, log in logs.items() if told.get(key) != marks[key]]
    return Advance(state, revised, [each for each in found if each["occurrence"] not in told])


def notes_after(earlier: Iterable[Turn], turns: Sequence[Turn], root: str | None) -> tuple[list[Note], int]:
    """What these turns add to the earlier ones, and the offset from which earlier ones will next be needed.

    Reading those again, rather than saving a state, leaves no text on disk that a purge would miss.
    """
    state, logs, found = advance(advance(None, earlier, root=root).state, turns, root=root)
    offsets = [state["offset"], *(each["offset"] for each in state["now"]["pieces"])]
    return [*map(_of_fix, found), *map(_of_log, logs)], min(offsets)


def _of_fix(fix: Fix) -> Note:
    return Note(
        kind="fix",
        key=fix["key"],
        occurrence=fix["occurrence"],
        text=fix["text"],
        summary=None,
        quote=f"The agent ran `{fix['failed']}`, and then `{fix['worked']}`.",
        began=fix["at"],
        at=fix["at"],
        details={},
    )


def _of_log(log: Log) -> Note:
    commits = [each["hash"] for each in log["commits"]]
    details = {"files": log["files"], "branch": log["branch"], "commits": commits}
    return Note(
        kind="log",
        key=log["key"],
        occurrence="",
        text=log_text(log),
        summary=log["request"],
        quote=None,
        began=log["started"],
        at=log["at"] or log["started"],
        details={name: value for name, value in details.items() if value},
    )


def log_key(exchange: str) -> str:
    """Of the piece of work that began with this exchange."""
    return f"work:{exchange}"


def log_text(log: Log) -> str:
    """A log as a memory's content."""
    commits = [f"{each['hash']} {each['subject']}" for each in log["commits"]]
    parts = {
        "Asked": log["request"],
        "Then": "; ".join(log["follow_ups"]),
        "Outcome": log["outcome"],
        "Files": ", ".join(log["files"]),
        "Branch": log["branch"],
        "Commits": "; ".join(commits),
    }
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def _blank(pieces: list[_Piece], failures: list[Failure]) -> _Progress:
    return _Progress(
        pieces=pieces,
        failures=failures,
        request="",
        follow_up="",
        is_question=False,
        effort=0,
        achieved="",
        has_edited=False,
        has_changed=False,
    )


def _enter(state: State, turn: Turn) -> None:
    if turn.exchange != state["exchange"]:
        state["before"] = _blank([], []) if turn.offset < state["offset"] else state["now"]
    state["exchange"], state["offset"] = turn.exchange, turn.offset
    typed = turn.text if turn.role == "user" else ""
    before = deepcopy(state["before"])
    progress = state["now"] = _blank(before["pieces"], fixes.after_prompt(before["failures"], typed))
    request, pieces = _line(f"{turn.cause} {typed}".strip(), _TEXT_CHARACTERS), progress["pieces"]
    if not request:  # the host woke the agent, which goes on with what it was doing
        return
    progress["request"] = request
    is_question = progress["is_question"] = not turn.cause and wants_answer(request)
    if pieces and not turn.cause and _follows(request, pieces[-1], is_question):
        if len(pieces) > 1 and _goes_back(request, pieces[-1]):
            pieces.pop()  # that was a question on the side
        progress["follow_up"] = "" if is_small_talk(request) else one_line(request, _LINE_CHARACTERS)
    elif pieces and re.fullmatch(r"/(?:commit|pr|push)\S*", turn.cause):
        progress["follow_up"] = one_line(request, _LINE_CHARACTERS)
    else:
        log = Log(
            key=log_key(turn.exchange),
            request=request,
            follow_ups=[],
            outcome="",
            files=[],
            branch=None,
            commits=[],
            started=iso(turn.at) if turn.at else None,
            at=None,
        )
        is_idle = is_question or is_small_talk(request)
        new = _Piece(
            log=log, offset=turn.offset, is_question=is_idle, is_logged=False, asked_back=False, outcomes=[]
        )
        progress["pieces"] = [*[each for each in pieces if each["is_logged"]][-1:], new]


def _follows(request: str, last: _Piece, is_question: bool) -> bool:
    if is_small_talk(request):
        return True
    if is_question or re.search(NEW_TOPIC, request):
        return False
    if not last["is_logged"] and is_small_talk(last["log"]["request"]):  # a greeting is no request
        return False
    words = len(request.split())
    is_answer = last["asked_back"] and words <= (4 if last["is_logged"] else _SHORT_WORDS)
    refers_back = words <= _SHORT_WORDS and re.search(REFERS_BACK, " ".join(request.split()[:4]))
    adds = words <= _SHORT_WORDS and re.search(r"(?i)\b(?:too|as well|instead)\W*$", request)
    return bool(
        is_answer or refers_back or adds or re.match(FOLLOWS, request) or re.search(_CORRECTS, request)
    )


def _goes_back(request: str, last: _Piece) -> bool:
    """Whether a follow-up is to the work before a question, rather than to the question's answer."""
    if not last["is_question"] or re.match(_TAKES_UP, request):
        return False
    if re.search(_ADDS, request):
        return True
    is_aside = re.search(_ASIDE, last["log"]["request"]) and not is_small_talk(request)
    return not last["asked_back"] and bool(is_aside or re.match(_RESUMES, request))


def _act(progress: _Progress, turn: Turn, root: str) -> Iterator[Fix]:
    for number, action in enumerate(turn.actions):
        folder = resolved(resolved("", turn.cwd or root), action.folder)
        progress["failures"], fix = fixes.after_action(progress["failures"], action, folder, root)
        if fix:
            occurrence = digest(f"{turn.exchange} {turn.step} {number}")
            yield {**fix, "occurrence": occurrence, "at": iso(turn.at) if turn.at else None}
        if progress["pieces"]:
            _note(progress, action, folder, root)


def _note(progress: _Progress, action: Action, folder: str, root: str) -> None:
    log = progress["pieces"][-1]["log"]
    paths = [resolved(folder, each) for each in action.files]
    if action.status in ("ok", "unchecked") or (action.status == "failed" and action.command):
        command = parse(action.command, folder)
        progress["effort"] += 1 if all(_only_looks(each, action) for each in command.steps) else _EFFORT
        if action.status == "ok" or (action.status == "unchecked" and not action.error):
            paths += _written(command)
    inside = [path for each in paths if (path := within(root, each)) and not path.startswith(".git/")]
    files = [_line(each, _PATH_CHARACTERS) for each in inside if each != "."]
    log["files"] = list(dict.fromkeys([*log["files"], *filter(None, files)]))[:FILES]
    if action.commits and "--amend" in action.command:
        del log["commits"][-1:]
    for commit in action.commits:
        made = Commit(hash=commit.hash, subject=_line(commit.subject, _LINE_CHARACTERS))
        log["commits"] = [*log["commits"], made][-COMMITS:]
        log["branch"] = None if " " in commit.branch else _line(commit.branch, _LINE_CHARACTERS)
    progress["has_edited"] |= bool(files)
    progress["has_changed"] |= bool(files or action.commits)


def _only_looks(step: Step, action: Action) -> bool:
    """Tests that pass, and nothing else, are no news."""
    is_check = re.search(_CHECKS, " ".join([step.program, *step.words[1:3]]))
    return step.only_reads or bool(is_check and action.status == "ok")


def _written(command: Command) -> Iterator[str]:
    """The files that a command plainly edits. What a script or a formatter changes cannot be seen."""
    for step in command.steps:
        words = step.words[1:] if step.program == "git" else [step.program, *step.words[1:]]
        named = [unquoted(each) for each in words[1:] if not each.startswith(("-", "<"))]
        paths = step.writes if step.program in ("cat", "echo", "printf") else []
        if step.edits_in_place:
            paths = list(filter(None, named))[max(1, words.count("-e")) :]
        elif words[:1] in (["mv"], ["touch"]) or (step.program == "git" and words[:1] == ["rm"]):
            paths = named
        yield from (resolved(step.folder, each) for each in paths if not re.search(r"[*?$`{]", each))


def _is_work(progress: _Progress) -> bool:
    """Whether the current exchange did something."""
    piece = progress["pieces"][-1]
    is_idle = progress["is_question"] or (
        piece["is_question"] and not piece["is_logged"] and not piece["asked_back"]
    )
    return progress["has_changed"] or (progress["effort"] >= _EFFORT and not is_idle)


def _conclude(progress: _Progress, turn: Turn) -> None:
    piece = progress["pieces"][-1]
    if _is_work(progress):
        said, request = _sentences(turn.text), progress["request"]
        if not re.search(_TIDYING, request):
            news = [each for each in said if not _is_chore(each) and _says_something(each)]
            said = news or list(filter(None, [progress["achieved"]])) or said
        # "Committed." or "Fixed the typo." alone would not say what was done.
        first, *later = dict.fromkeys([*piece["outcomes"], _outcome(said)])
        outcomes = list(filter(None, [first, *later[1 - _OUTCOMES :]]))
        if progress["has_edited"] or not piece["outcomes"]:
            piece["outcomes"] = outcomes
        width = 2 * _TEXT_CHARACTERS // max(len(outcomes), 2)
        piece["log"]["outcome"] = " ".join(one_line(each, width) for each in outcomes)
    piece["asked_back"] = bool(re.search(r"[?？]\W*$", turn.text[-20:]))


def _revised(progress: _Progress, turn: Turn) -> Log | None:
    if not progress["pieces"]:
        return None
    piece = progress["pieces"][-1]
    if not (progress["has_changed"] or (turn.is_final and _is_work(progress))):
        return None
    log, piece["is_logged"], progress["pieces"] = piece["log"], True, [piece]
    if progress["follow_up"]:
        log["follow_ups"] = [*log["follow_ups"], progress["follow_up"]][:FOLLOW_UPS]
        progress["follow_up"] = ""
    if turn.branch and not log["commits"]:
        log["branch"] = _line(turn.branch, _LINE_CHARACTERS)
    log["at"] = iso(turn.at) if turn.at else log["at"] or log["started"]
    return deepcopy(log)


def _sentences(reply: str) -> list[str]:
    """Without code, tables or headings."""
    prose = re.sub(r"(?s)```.*?(?:```|\Z)", "", redact(reply[:_READ_CHARACTERS])[0])
    prose = re.sub(r"(?m)^ *(?:#{1,6} .*|\|.*|[-*•] |\d+\. )", "\n", prose.replace("**", ""))
    prose = re.sub(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)", r"\1", prose)
    return [prose[start:end] for start, end in sentences(prose)]


def _says_something(sentence: str) -> bool:
    return not re.match(_PLEASANTRY, sentence) and not sentence.endswith("?")


def _is_chore(sentence: str) -> bool:
    """Whether it only tells of clearing scratch files away, or of what comes next."""
    is_tidying = re.search(_TIDYING, sentence) and re.search(_SCRATCH, sentence)
    is_news = re.search(_ACHIEVED, sentence) and not re.search(_VERDICT, sentence)
    return bool(is_tidying or re.search(_NEXT_STEP, sentence)) and not is_news


def _achieved(reply: str, earlier: str) -> str:
    """The latest word of a change. "The bug is fixed" says less, so it replaces nothing."""
    said = _sentences(reply) if re.search(_CHANGED, reply[:_READ_CHARACTERS].lower()) else []
    done = [each for each in said if re.search(_ACHIEVED, each) and not _is_chore(each)]
    changes = [each for each in done if not re.search(_VERDICT, each)]
    return _outcome(changes) or earlier or _outcome(done)


def _outcome(said: list[str]) -> str:
    """The first sentences that say something."""
    kept = ""
    for sentence in filter(_says_something, said):
        if kept and len(kept) + len(sentence) >= _TEXT_CHARACTERS:
            break
        kept = f"{kept} {sentence}".strip()
    return _line(kept or " ".join(said[:1]), _TEXT_CHARACTERS)


def _line(text: str, width: int) -> str:
    """Redacted before it is cut, since half a secret is not recognised."""
    whole = redact(without_private(text)[:_READ_CHARACTERS])[0]
    return one_line(whole.encode(errors="replace").decode(), width)
