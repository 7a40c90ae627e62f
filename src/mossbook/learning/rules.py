"""Requests to keep something, and plainly worded standing rules, in English.

What is found here is stored without a second opinion, so whatever is in doubt comes out as not `explicit`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from mossbook.learning import phrases
from mossbook.learning.prose import CODE_NAME, Sentence
from mossbook.text.analyser import STOP_WORDS
from mossbook.text.language import asks

_PRONOUNS = frozenset(("it", "it's", "its", "them", "they", "they're", "that", "that's", "he", "she", "one"))
_RULE_CHARACTERS = 300

_compiled = cache(re.compile)


class Rule(NamedTuple):
    """Places in the message: the lead-in and the statement, and the statement alone."""

    quote: tuple[int, int]
    text: tuple[int, int]
    explicit: bool


def rules(sentences: Sequence[Sentence]) -> Iterator[Rule]:
    """In order. One that is not `explicit` needs its context, or may have been pasted."""
    done, leads = 0, set()
    for number, sentence in enumerate(sentences):
        if sentence.start < done:
            continue
        for plain in _found(sentences, number, follows_a_rule=0 < done >= sentence.start - 4):
            if plain.text[0] < done:  # an exception to the rule before it
                continue
            rule = _with_exceptions(_with_scope(plain, sentences, number), sentences)
            is_presented = any(
                _presents(*pair) for pair in pairwise(sentences[: number + 1]) if pair[0].start not in leads
            )
            after = (each.words for each in sentences if each.start >= plain.text[1])
            is_withdrawn = _compiled(phrases.WITHDRAWN).search(next(after, ""))
            yield rule._replace(explicit=rule.explicit and not is_presented and not is_withdrawn)
            done = max(done, rule.text[1])
            leads.add(sentence.start)


def _found(sentences: Sequence[Sentence], number: int, *, follows_a_rule: bool) -> list[Rule]:
    found: list[Rule] = []
    if any(hint in sentences[number].words for hint in phrases.RULE_HINTS):
        if requested := _requested(sentences, number):
            return requested
        if requested is None:
            found = _standing(sentences, number)
            if any(each.explicit for each in found):
                return found
            if repeated := _repeated(sentences, number):
                return repeated
    mentioned = list(_mentioned(sentences, number, follows_a_rule))
    return mentioned if any(each.explicit for each in mentioned) else found


def words_of(text: str) -> list[str]:
    return _compiled(r"[\w']++").findall(text)


def after_filler(words: str) -> int:
    """Where a sentence begins, after the likes of "no," and "oh, and"."""
    found = _compiled(phrases.FILLER).match(words)
    return found.end() if found else 0


def is_passing(words: str) -> bool:
    """Whether the person says that it holds only for now."""
    return _compiled(phrases.PASSING).search(words) is not None


def is_question(words: str) -> bool:
    """Whether a lead-in is followed by a question, as in "as a rule, how big should it be"."""
    lead = any(hint in words for hint in phrases.LEAD_IN_HINTS) and _compiled(phrases.LEAD_IN).match(words)
    return bool(lead and _compiled(phrases.QUESTION).match(words[lead.end() :]))


def is_lasting(sentence: Sentence) -> bool:
    """Whether it could be stored as it stands, if something else shows that it is a rule."""
    words, start = sentence.words, after_filler(sentence.words)
    is_deed = _compiled(rf"(?:i|you|i've|you've|{phrases.TASK_VERB})\b").match(words, start)
    if is_deed or _statement_end(words, start) < len(words) or _compiled(phrases.SUPPOSED).search(words):
        return False
    return any(each.explicit for each in _judged(sentence, start, len(words), (0, 0), sure=True))


def _with_scope(rule: Rule, sentences: Sequence[Sentence], number: int) -> Rule:
    """Takes in what says where the rule holds, as in "in the frontend, from now on use tabs"."""
    sentence = sentences[number]
    words, start, sure = sentence.words, min(rule.quote[0], sentence.end) - sentence.start, rule.explicit
    if rule.text[0] >= sentence.end:  # an item, which cannot be joined to its heading
        is_narrowed = bool(_compiled(phrases.CONDITION).match(words, after_filler(words)))
        is_general = not is_narrowed or bool(_compiled(phrases.SCOPE).search(words))
        return rule._replace(explicit=sure and is_general)
    head, first = words[: max(start, 0)], start
    for begin in reversed([0, *(each.end() for each in _compiled(phrases.JOINT).finditer(head))]):
        at = begin + after_filler(words[begin:])
        clause = _compiled(phrases.JOINT).split(head[at:])[0].strip(" ,:")
        if not clause or _compiled(f"{phrases.REPEAT}|{phrases.SCOPE}$|(?:and|but)$").match(clause):
            continue
        if not _compiled(phrases.CONDITION).match(clause):
            if len(clause.split()) > 3 or _compiled(phrases.NO_MERE_NAME).search(clause):
                break
            sure = False  # a bare name, as in "frontend only, ..."
        first = at
    if first < start:
        sure = sure and _stands_alone(words[first : rule.text[1] - sentence.start])
        first += sentence.start
        return Rule((first, rule.quote[1]), (first, rule.text[1]), sure)
    before = sentences[number - 1].words if number else ""
    is_fragment = (
        bool(_compiled(phrases.CONDITION).match(before)) and len(before.split()) <= 5 and "," not in before
    )
    is_narrowed = is_fragment or bool(_compiled(r"\b(?:only (?:about|for|in)|applies)\b").search(before))
    return rule._replace(explicit=sure and not (is_narrowed and not _compiled(phrases.LATER).match(before)))


def _with_exceptions(rule: Rule, sentences: Sequence[Sentence]) -> Rule:
    """Takes in the sentences that narrow the rule, as "Unless it's on local." does."""
    for each in [each for each in sentences if each.start >= rule.quote[1]][:3]:
        is_plain = _compiled(phrases.EXCEPTION).match(each.words)
        is_next = each.start - rule.quote[1] <= 6
        if not is_plain and not (
            is_next and not each.is_item and _compiled(phrases.RESERVATION).search(each.words)
        ):
            if each.is_item or _compiled(f"{phrases.HABIT}|{phrases.LATER}|remember").search(each.words):
                break  # the next rule
            continue
        if not is_next:  # a reason, a task or a paste lies between them
            return rule._replace(explicit=False)
        is_clear = not asks(each.words) and not _compiled(phrases.OF_THE_MOMENT).search(each.words)
        end = each.start + _statement_end(each.words, 0)
        sure = bool(is_plain) and is_clear and each.certain and end - rule.text[0] <= _RULE_CHARACTERS
        rule = Rule((rule.quote[0], end), (rule.text[0], end), rule.explicit and sure)
    return rule


def _repeated(sentences: Sequence[Sentence], number: int) -> list[Rule]:
    """A rule that the person says they have given before. It may still be about the task in hand."""
    sentence = first = sentences[number]
    words = sentence.words
    said = any(hint in words for hint in phrases.REPEAT_HINTS) and _compiled(
        rf"\b{phrases.REPEAT}[\s,:.!?–—-]*+"
    ).search(words)
    if not said or ":" in words[: said.start()]:
        return []
    start, end = said.end(), len(words)
    if said.start() > after_filler(words):  # it comes after the rule
        if said.end() < len(words):
            return []
        start, end = 0, len(words[: said.start()].rstrip(" ,;-–—"))
    elif start == end:  # a sentence of its own
        near = [*sentences[number + 1 : number + 2], *sentences[max(number - 1, 0) : number]]
        ruled = (
            each for each in near if _compiled(phrases.RULE_FORM).match(each.words, after_filler(each.words))
        )
        sentence = next(ruled, sentence)
        words, start, end = sentence.words, 0, len(sentence.words)
    start += after_filler(words[start:])
    end = start + len(words[start : min(end, _statement_end(words, start))].rstrip("?"))
    body = words[start:end]
    if not _compiled(phrases.RULE_FORM).match(body):
        return []
    is_mild = said[0].startswith(("as ", "like ", "again", "once", "i said"))
    is_general = _compiled(f"{phrases.HABIT}|^(?:{phrases.CUSTOM})").search(body) or (
        not is_mild and _compiled(phrases.WORKFLOW).search(body)
    )
    is_local = _compiled(phrases.LOCAL).search(body)
    sure = bool(is_general) and not is_local and first.certain and len(body.split()) > 2
    quoted_from = sentence.start + (start if sentence.start < first.start else after_filler(words))
    quote = (min(quoted_from, sentence.start + start), sentence.start + end)
    found = _judged(sentence, start, end, quote, sure=sure)
    return [each._replace(text=quote) for each in found] if body.startswith(("to ", "not to ")) else found


def _presents(sentence: Sentence, following: Sentence) -> bool:
    """Whether what follows is shown to the agent rather than said to it, as after "Is this clear?"."""
    if following.start - sentence.end > 4:  # what it presented was fenced or quoted
        return False
    if sentence.words.endswith(":"):
        return not _compiled(r"(?:things?|points?|also|feedback|requests|btw|fyi):$").search(sentence.words)
    is_pointing = _compiled(r"\b(?:this|these|following|below)(?: \w{1,20})?[?.]?$").search(sentence.words)
    goes_on = _compiled(r"(?:also|and|oh|btw|by the way)\b").match(following.words)
    return bool(is_pointing and not goes_on) and following.paragraph > sentence.paragraph


def _clause_starts(words: str) -> Iterator[int]:
    """The sentence's start, and each later clause that is the person's own and is not for now."""
    yield 0
    for joint in _compiled(phrases.JOINT).finditer(words):
        before = words[after_filler(words) : joint.start()]
        is_contrast = words.startswith("but ", joint.end())
        if _compiled(phrases.REPORTED).search(_compiled(phrases.ASKING).sub("", before)) or ":" in before:
            return
        if is_contrast or not is_passing(before):
            yield joint.end()


def _requested(sentences: Sequence[Sentence], number: int) -> list[Rule] | None:
    """None if the sentence does not ask for anything to be kept."""
    sentence = sentences[number]
    words = sentence.words
    if not any(hint in words for hint in phrases.LEAD_IN_HINTS):
        return None
    for start in _clause_starts(words):
        lead = _compiled(phrases.LEAD_IN).match(words, start)
        if lead and lead.end() < len(words):
            return _asked(sentence, lead, lead.end(), sentence.start + lead.start("lead"))
        if lead and words.rstrip("*").endswith(":"):
            return _listed(sentence, lead, sentences[number + 1 :])
        if lead and not start and not lead["later"]:
            return _pointed_at(sentences, number, lead)
    closing = _compiled(phrases.CLOSING).search(words)
    if not closing:
        return None
    start = after_filler(words)
    for joint in _compiled(r"(?:[,;]| [-–—]) ?(?:and|but) |; |, (?=(?:please|just) )").finditer(words):
        if joint.end() < closing.start() and _compiled(phrases.TASK_VERB).match(words, start):
            start = joint.end() + after_filler(words[joint.end() :])
    if decided := _compiled(r", (?:so )?(?=let'?s |we(?:'ll| will) )").search(words, start, closing.start()):
        start = decided.end() if decided.end() in _asides(words) else start  # after its reason
    body = words[start : closing.start()]
    # "That will help going forward" and "we could add it in the future" ask for nothing.
    scope = _compiled(rf"{phrases.CONDITION}[^,]{{1,60}}, ").match(body)
    verb = body[scope.end() if scope else 0 :].partition(" ")[0]
    is_order = verb in (*phrases.WORKING_VERBS.split(), "always", "never", "don't", "do", "call", "stop")
    is_ours = _compiled(r"(?:we(?:'ll| will)?|let'?s|i want you to|you should) (?!be |need|can)").match(body)
    is_motion = body.endswith((" keep", " for", " by", " when", " is", " are", " start", " of"))
    if closing["later"] and (is_motion or not (is_order or is_ours)):
        return []
    is_vague = "future" in (closing["later"] or "") and not _compiled(rf"{phrases.PRACTICE}|don't|ask").match(
        body
    )
    return _judged(
        sentence, start, closing.start(), (sentence.start + start, sentence.end), sure=not is_vague
    )


def _listed(heading: Sentence, lead: re.Match[str], rest: Sequence[Sentence]) -> list[Rule]:
    """The items below a lead-in, or the lines of the paragraph below it."""
    found: list[Rule] = []
    if not rest or rest[0].start - heading.end > 12:  # what it led to was pasted
        return found
    is_marked, paragraph = rest[0].is_item, rest[0].paragraph
    for number, each in enumerate(takewhile(lambda each: each.is_item or each.paragraph == paragraph, rest)):
        is_task = _compiled(rf"now\b|(?:please )?{phrases.TASK_VERB} (?:the|this)\b").match(each.words)
        if each.is_item or not number or not (is_marked or is_task):
            # Lines with no marker below a lead-in look the same as a paste.
            each = each._replace(certain=each.certain and heading.certain and (is_marked or len(rest) <= 4))
            found += _asked(each, lead, 0, each.start)
    return found


def _pointed_at(sentences: Sequence[Sentence], number: int, lead: re.Match[str]) -> list[Rule]:
    """ "Remember that." keeps the sentence before it, and "Remember this." at the start the one after."""
    request = sentences[number]
    if not number:
        return _listed(request, lead, sentences[1:2]) if "that" not in request.words else []
    before = sentences[number - 1]
    start = after_filler(before.words)
    is_near = request.start - before.end <= 4 and request.certain
    is_task = _compiled(rf"{phrases.TASK_VERB}\b").match(before.words, start)
    quote = (before.start + start, request.end if is_near else before.end)
    return _judged(before, start, len(before.words), quote, sure=is_near and not is_task)


def _asked(sentence: Sentence, lead: re.Match[str], start: int, quoted_from: int) -> list[Rule]:
    """The statement that begins at `start`, judged by the lead-in that it follows."""
    words, link = sentence.words, (lead["link"] or "").strip()
    start += after_filler(words[start:])
    asking = _compiled(phrases.ASKING).match(words, start)
    start = asking.end() if asking else start
    if again := _compiled(phrases.LEAD_IN).match(words, start):  # "from now on, remember to ..."
        start = again.end() if again.end() < len(words) and again["link"] else start
    end = _statement_end(words, start)
    if (asking or lead["asking"]) and words.endswith("?") and end == len(words):
        end -= 1
    body = words[start:end]
    is_habit = bool(
        _compiled(phrases.HABIT).search(lead[0] + body)
        or _compiled(f"{phrases.LATER}|{phrases.SCOPE}").search(lead[0] + body)
    )
    sure = True
    if lead["later"] and "reference" not in lead["later"] and _compiled(phrases.BEHAVIOUR).match(body):
        sure = False  # a change to the program
    elif _compiled(phrases.ENQUIRY).match(body):
        sure = bool(_compiled(rf"{phrases.HABIT}|\b(?:before|after|when)\b").search(body))
    elif lead["keep"] or lead["mind"]:
        if (link == "to" and not is_habit) or (link in ("", "that") and not _is_clause(body, link)):
            return []  # a reminder for the task in hand, a recollection, or what a program is to remember
        sure = is_habit or not _compiled(phrases.ONE_OFF).search(body)
        if lead["mind"] or link == ",":  # as often said of the task in hand
            sure = sure and (is_habit or bool(_compiled(r"\b(?:i|we|my|our|all|use)\b").search(body)))
    elif lead["later"] and link in ("", "to") and _compiled(phrases.ONWARDS).match(words, lead.end("lead")):
        return []
    elif lead["later"] and lead["later"].startswith(("from here", "from this")):
        sure = not body.startswith(("the ", "there "))  # a place in a file as often as a time
    elif "in " in lead["lead"] and "future" in lead["lead"]:
        sure = is_habit and not _compiled(r"(?:we|i|it|this|there|the)\b(?! always| never| want you)").match(
            body
        )
    return _judged(sentence, start, end, (quoted_from, sentence.start + end), sure=sure)


def _is_clause(body: str, link: str) -> bool:
    """Whether something is stated, unlike in "remember that bug" and "remember the last tab"."""
    if link and body.startswith(("when", "if ")):
        return True
    if _compiled(phrases.RECALLED).match(body):
        return False
    is_likely = link and _compiled(rf"{phrases.SUBJECT}|{CODE_NAME}|.{{0,60}}[a-rt-z]s ").match(body)
    return bool(is_likely or _compiled(phrases.CLAUSE).match(body))


def _standing(sentences: Sequence[Sentence], number: int) -> list[Rule]:
    """A rule with no lead-in. In a task's description "always" and "never" mostly specify the program."""
    sentence = sentences[number]
    words = sentence.words
    earlier = [each for each in sentences[:number] if ":" in each.words or is_passing(each.words)]
    for clause in _clause_starts(words):
        start = clause + after_filler(words[clause:])
        end = _statement_end(words, start)
        body = words[start:end]
        others = [words[:clause], *(each.words for each in sentences if each is not sentence)]
        if _is_standing(body, others, is_first=not words[after_filler(words) : start].strip()):
            quote = (sentence.start + start, sentence.start + end)
            # "Here" is the project, or a place in the code.
            is_local = " here" in body and (
                _compiled(phrases.CODE).search(body)
                or any(_compiled(phrases.IN_HAND).search(each.words) for each in sentences)
            )
            return _judged(
                sentence, start, end, quote, sure=not (earlier or is_local) and len(sentences) <= 6
            )
    start = after_filler(words)
    if _compiled(phrases.LIKELY).match(words, start):
        return _judged(sentence, start, len(words), (sentence.start + start, sentence.end), sure=False)
    return []


def _is_standing(body: str, others: list[str], *, is_first: bool) -> bool:
    scope = _compiled(rf"{phrases.SCOPE},? ").match(body)
    if _compiled(phrases.CUSTOM).match(body, scope.end() if scope else 0):
        return True
    is_scoped = _compiled(phrases.SCOPE).search(body) is not None
    if is_scoped and _compiled(phrases.PRACTICE).match(body, scope.end() if scope else 0):
        return True
    command = _compiled(phrases.COMMAND).match(body)
    if not command or (command["verb"] or command["then"]) not in phrases.WORKING_VERBS.split():
        return False
    if command["then"] or command["occasion"] or _compiled(phrases.WORKFLOW).search(body):
        return True
    if command["we"] and not is_scoped and body.startswith(" the ", command.end("verb")):
        return False  # "we never check the result" reports a fault
    is_in_task = any(_compiled(phrases.TASK).search(each) for each in others)
    return is_first and not is_in_task and not _compiled(r"\bhere\b").search(body)


def _mentioned(sentences: Sequence[Sentence], number: int, follows_a_rule: bool) -> Iterator[Rule]:
    """Conventions and decisions that nobody asked to have kept. A sentence may list several."""
    sentence, earlier = sentences[number], [each.words for each in sentences[:number]]
    words, following = sentence.words, "".join(each.words for each in sentences[number + 1 : number + 2])
    if {*phrases.MENTION_HINTS.split()}.isdisjoint(words_of(f"{words} {following}")):
        return
    if any(is_passing(each) or each.endswith(":") for each in earlier):
        return
    is_rule = bool(_compiled(phrases.CALLS_IT_A_RULE).match(following))
    is_rule |= bool(_compiled(f", {phrases.CALLS_IT_A_RULE}").search(words))
    is_rule |= follows_a_rule and bool(_compiled(r"(?:also|and),? (?:no|never|always) ").match(words))
    kinds = {
        start: _kind(words, start, is_rule=is_rule and not at) for at, start in enumerate(_asides(words))
    }
    starts, done = [start for start, kind in kinds.items() if kind], 0
    for start in starts:
        if start < done:
            continue
        end = _statement_end(words, start)
        if afterthought := _compiled(phrases.AFTERTHOUGHT).search(words, start, end):
            end = afterthought.start()
        later = (each for each in starts if start < each < end and "," in words[start:each])
        if kinds[start] == "way" and (cut := next(later, None)):  # what follows a ban is its other half
            end = words.rindex(",", start, cut)
        others = " ".join([*earlier, words[:start]])
        rest = f"{words[start:]} {following}"
        is_way = kinds[start] == "way" and not _compiled(phrases.INSISTS).search(words, start, end)
        is_faulted = is_way and _compiled(phrases.FAULTED).search(f"{words[:start]} {rest}")
        is_ours = _compiled(phrases.SPEAKS_FOR_US).match(words, start) or _compiled(phrases.WORKFLOW).search(
            words, start, end
        )
        is_specified = _compiled(phrases.PROSE).search(others) or (
            not is_ours and _compiled(phrases.SPECIFIES).search(others)
        )
        is_local = " here" in words[start:end] and _compiled(phrases.CODE).search(words[start:end])
        given_up = _compiled(phrases.GIVES_UP).search(words[:start])
        first = given_up.start() if given_up and given_up.start() >= done else start
        quote, done = (sentence.start + first, sentence.start + end), end
        yield from _judged(sentence, first, end, quote, sure=not (is_faulted or is_specified or is_local))


def _asides(words: str) -> Iterator[int]:
    """Where each clause begins, up to one that is supposed, reported, asked or dictated."""
    if _compiled(phrases.QUESTION).match(words, after_filler(words)):
        return
    yield after_filler(words)
    for joint in _compiled(phrases.ASIDE).finditer(words):
        before = words[after_filler(words) : joint.start()]
        is_dictated = joint[0] == ": " and _compiled(phrases.TASK).search(before)
        if is_dictated or is_passing(before) or _compiled(phrases.SUPPOSED).search(before):
            return
        yield joint.end() + after_filler(words[joint.end() :])


def _kind(words: str, start: int, *, is_rule: bool) -> str:
    """A "way" only says how things are, so it may be a complaint. A "norm" says how they are to be."""
    body = words[start : _statement_end(words, start)]
    if _compiled(phrases.OUR_WAY).match(body):
        return "way"
    is_ban = _compiled(phrases.BAN).match(body) and _compiled(phrases.BAN_IN_GENERAL).search(body)
    is_norm = (
        is_rule or is_ban or _compiled(f"{phrases.NORM}|{phrases.DECISION}|{phrases.ROUTINE}").match(body)
    )
    return "norm" if is_norm else ""


def _statement_end(words: str, start: int) -> int:
    """Where the person goes on to a task. After an order, "and run ..." is more of that order."""
    ends = [_compiled(phrases.NEXT_TASK).search(words, start)]
    if _compiled(phrases.SUBJECT).match(words, start) and not _compiled(
        r"\b(?:always|should|must|to|when|if)\b"
    ).search(words, start):
        task = _compiled(phrases.ANY_TASK).search(words, start)
        is_task = task and _compiled(r" (?:the|this|that|it|an?)\b").match(words, task.end())
        ends.append(task if is_task else None)
    last = _compiled(phrases.LAST_TASK).search(words, start)
    if last and not _compiled(phrases.LEADS_TO_AN_ORDER).search(words[start : last.start()]):
        is_stated = _compiled(phrases.SUBJECT).match(words, start) and "always" not in words[start:]
        ends.append(last if is_stated or last["verb"] in ("fix", "redo", "revert", "undo") else None)
    end = min((each.start() for each in ends if each), default=len(words))
    body = words[start:end]
    if body.count(")") > body.count("("):
        end = start + body.rindex(")")
    return start + len(words[start:end].rstrip(" ,;*"))


def _judged(sentence: Sentence, start: int, end: int, quote: tuple[int, int], *, sure: bool) -> list[Rule]:
    body = sentence.words[start:end]
    own = [word for word in words_of(body) if CODE_NAME not in word]
    if len(words_of(body)) < 2 or not own or asks(body) or is_passing(body):
        return []
    if _compiled(phrases.QUESTION).search(body):
        return []
    is_general = _compiled(rf"{phrases.HABIT}|\b(?:if|when|unless)\b").search(body)
    is_remark = _compiled(phrases.REMARK).search(body) and (
        not is_general or body.startswith(("i'll", "i will", "i'm"))
    )
    sure = sure and not is_remark and not _compiled(phrases.JOKE).search(sentence.words)
    if _compiled(phrases.SOFTWARE).search(body) and not _compiled(r"\b(?:is|are)\b").search(body):
        return []
    explicit = sure and sentence.certain and len(body) <= _RULE_CHARACTERS and _stands_alone(body)
    return [Rule(quote, (sentence.start + start, sentence.start + end), explicit)]


def _stands_alone(body: str) -> bool:
    if body.endswith(":") or _compiled(phrases.NEEDS_CONTEXT).search(body):
        return False
    named = 0  # a verb and a noun must come before a pronoun can mean one of them
    for word in words_of(_compiled(r"^it(?:'s| is) (?:important|best|fine|ok) to ").sub("", body)):
        if word in _PRONOUNS and named < 2 and (word != "one" or named):
            return False
        named += word not in STOP_WORDS and word not in ("always", "never", "ever", "please")
    return named >= 1
