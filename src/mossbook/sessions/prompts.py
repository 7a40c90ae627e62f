"""What a conversation's prompts are to its checkpoint: the task, more requests, constraints or asides."""

import re
from collections.abc import Collection
from dataclasses import replace

from mossbook.sessions.records import Checkpoint
from mossbook.sessions.tasks import is_passing_question, overlap
from mossbook.text.display import printable
from mossbook.text.language import FOLLOWS, NEW_TOPIC, PREAMBLE, REFERS_BACK, asks, wants_answer
from mossbook.text.passages import sentences
from mossbook.text.secrets import redact

READ_CHARACTERS = 20_000
_CHARACTERS = 900
_MOST = {"question": 0, "request": 8, "constraint": 12}  # beside the task

# It decides what is kept longest, and stores nothing, so it may be generous.
_CONSTRAINT = (
    r"(?i)(?<!\bi )\b(?:don['’]?t|do not)\b|\b(?:never|always|avoid|without|must(?:n['’]t)?|shouldn['’]t"
    r"|should (?:not|stay|remain)|(?:has|have|needs?) to (?:stay|remain)|make sure|be sure|instead of"
    r"|rather than|hands off|off.limits|unchanged|untouched|as.is|alone|stick (?:to|with)|from now on"
    r"|stay (?:away|out|within|on|compatible)|no (?:new|more|changes|breaking|other|extra))\b"
    r"|(?:^|[.,;:] |\b(?:and|but|please|also) )(?:keep|leave|only|no|not|use|stop)\b(?!,| going)"
)
_GROUND_RULE = rf"{PREAMBLE}(?:don['’]?t|do not|never|always|avoid|remember|from now on)\b"
_DROPPED = rf"{PREAMBLE}(?:actually\W+)?(?:forget (?:about )?(?:that|it|all)|scratch that|never ?mind)\W+\w"
_SECOND_SENTENCE = r"[.?!] \S"
_WORDS_OF_A_TASK = 3


def excerpt(prompt: str) -> str:
    """Of a long one, its opening, its constraints and its close. Secrets go first: a cut could hide one."""
    if len(prompt) > 2 * READ_CHARACTERS:
        closing = redact(prompt[-READ_CHARACTERS:])[0].partition("\n")[2]
        text = f"{redact(prompt[:READ_CHARACTERS])[0]}\n{closing}"
    else:
        text = redact(prompt)[0]
    if len(line := " ".join(text.split())) <= _CHARACTERS:
        return printable(line)
    prose = "\n".join(text.split("```")[::2]).splitlines()
    said = [" ".join(each[start:end].split()) for each in prose for start, end in sentences(each)]
    room, kept = _CHARACTERS // 2, []
    for each in dict.fromkeys([*(each for each in said if re.search(_CONSTRAINT, each)), *said[-1:]]):
        if each not in line[: _CHARACTERS // 2 - 2] and len(each) + 3 <= room and " " in each:
            kept.append(each)
            room -= len(each) + 3
    opening = line[: _CHARACTERS // 2 + room - 2].rstrip()
    rest = [each for each in kept if each not in opening] or [""]
    return printable(" … ".join([opening, *rest]).rstrip())


def is_known(checkpoint: Checkpoint, text: str) -> bool:
    """Most prompts come twice: from their own hook, and from the transcript."""
    return text in (checkpoint.task, checkpoint.request, *(each["text"] for each in checkpoint.prompts))


def with_prompt(checkpoint: Checkpoint, text: str, *, is_live: bool) -> Checkpoint:
    """`is_live` means that it was typed just now, and so comes last even if it was said before."""
    if text == checkpoint.task or (is_known(checkpoint, text) and not is_live):
        return replace(checkpoint, request=text, settled=False)
    kind = _kind(text)
    prompts = checkpoint.prompts or [{"text": checkpoint.task, "kind": "request", "task": "yes"}] * bool(
        checkpoint.task
    )
    new = {"text": text, "kind": kind}
    if _begins_task(checkpoint, text, kind):
        # What was done belongs to the task before. Its to-dos stay, since the host counts them.
        todos = [{**each, "text": ""} if each["status"] == "completed" else each for each in checkpoint.todos]
        checkpoint, new["task"] = replace(checkpoint, task=text, todos=todos, done=[]), "yes"
    prompts = [*(each for each in prompts if each["text"] != text), new]
    for name, most in _MOST.items():
        alike = [each for each in prompts if each["kind"] == name and each["text"] != checkpoint.task]
        prompts = [each for each in prompts if each not in alike[: max(len(alike) - most, 0)]]
    return replace(checkpoint, request=text, prompts=prompts, settled=False)


def without(checkpoint: Checkpoint, texts: Collection[str]) -> Checkpoint:
    """As if these had not been asked."""
    left = [each for each in checkpoint.prompts if each["text"] not in texts]
    tasks = [each["text"] for each in left if "task" in each]
    task = checkpoint.task if checkpoint.task not in texts else tasks[-1] if tasks else ""
    request = left[-1]["text"] if task and left else ""
    return replace(checkpoint, task=task, request=request, prompts=left if task else [], settled=False)


def _kind(text: str) -> str:
    # "When it fails, retry" is no question.
    says_more = re.search(_SECOND_SENTENCE, text) or ("," in text and not asks(text))
    is_question = wants_answer(text) and not says_more
    is_proposal = re.match(rf"{PREAMBLE}(?:can|could|shall) we\b", text)
    if re.search(_CONSTRAINT, text) and (is_proposal or not is_question):
        return "constraint"
    return "question" if is_question else "request"


def _begins_task(checkpoint: Checkpoint, text: str, kind: str) -> bool:
    """In doubt the task stays, since the new request is shown beside it anyway."""
    task = checkpoint.task
    if not task or kind == "question":
        return not task
    if re.search(NEW_TOPIC, " ".join(text.split()[:6])) or re.match(_DROPPED, text):
        return True
    if re.match(_GROUND_RULE, text) and not re.search(_SECOND_SENTENCE, text):
        return False
    is_ground_rule = re.match(_GROUND_RULE, task) and not (checkpoint.files or checkpoint.todos)
    if is_passing_question(checkpoint) or (is_ground_rule and not re.search(_SECOND_SENTENCE, task)):
        return True
    is_over = checkpoint.settled or checkpoint.done or re.fullmatch(r"/\S+", task)
    if not is_over or checkpoint.in_progress or checkpoint.next:
        return False
    opening = " ".join(text.split()[:4])
    follows = re.match(FOLLOWS, text) or re.search(REFERS_BACK, opening) or re.match(_CONSTRAINT, opening)
    is_whole = len(text.split()) >= _WORDS_OF_A_TASK or (text.startswith("/") and " " in text)
    return is_whole and not follows and not overlap(text, task)
