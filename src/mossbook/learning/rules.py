"""Requests to keep something, and plainly worded standing rules, in English.

What is found here is stored without a second opinion, so whatever is in doubt comes out as not `explicit`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from mossbook.learning.prose import CODE_NAME, Sentence
from mossbook.text.analyser import STOP_WORDS
from mossbook.text.language import asks

_FILLER = (
    r"(?>(?:no++|nope|yes|yeah|yep|ok(?:ay)?|oh|hey|well|right|great|good|thanks|wait|stop|sorry|wrong|ugh"
    r"|hmm++"
    r"|again|important|note|claude|one more thing|by the way|for the last time)[,.:!]++\s*+"
    r"|(?:and|but|also|so|please|pls|just|btw|fyi|ok(?:ay)?|oh|actually|no(?= we | i | never "
    r"| always ))\b[,:]?\s++"
    r"|[-–—*_]++\s*+){0,6}+"
)
_ASKING = r"(?:(?:can|could|would|will) you |i(?: want| need|'d like| would like) you to )(?:please |also )?"
_PLACE = r"(?:repo(?:sitory)?|project|code ?base|monorepo|team|company|workspace|machine|org)"
_SCOPE = (
    rf"(?:(?:in|on|for|across|throughout) (?:this|our|all(?: of)?(?: my| our)?|my) {_PLACE}s?\b|around here)"
)
_LATER = (
    r"(?:from (?:now|here|today|this point) on(?:wards?| out)?|(?:going|moving) forwards?|henceforth"
    r"|starting (?:now|today)"
    r"|in (?:the |all )?future(?: sessions| conversations| chats)?(?! \w++s\b)"
    r"|for (?:all )?future (?:reference|sessions|conversations|chats|work)|for (?:the future|next time)"
    r"|as a (?:general |standing )?(?:rule(?: of thumb)?|convention|policy)(?! (?:in|to|for|of)\b))"
)
_THING = r"(?:this|that|these|the following|it)(?: (?:rules?|things?|facts?|preferences?|conventions?))?"
_KEEP = (
    rf"(?:(?:save|store|add|commit|put|keep)(?: {_THING})? (?:to|in|into) (?:your )?(?:long-term )?memory"
    rf"|(?:make|take) (?:a )?(?:mental )?note(?: of {_THING})?|(?:note|write|jot) (?:{_THING} )?down"
    rf"|note(?: {_THING})? (?:to (?:your)?self|for later|(?=for (?:the )?future|for next time))"
    rf"|(?:always )?remember|memori[sz]e|never forget|(?:save|keep) {_THING} for later)"
)
_MIND = rf"(?:(?:keep|bear)(?: {_THING})? in mind|(?:don'?t|do not) forget|for the record|reminder(?=:))"
_HEADING = (
    r"(?:(?:here(?:'s| is| are) )?(?:(?:a few|a couple of|some|two|three|one|a|my|our) )?"
    r"(?:(?:things?|something|rules?|facts?|notes?) (?:for you )?to (?:always )?remember"
    r"|(?:new|standing|general|house|ground|golden|project|team) (?:rule|convention)s?"
    rf"|(?:rule|convention|preference|note)s?(?= {_LATER}| {_SCOPE})|rule(?: of thumb)?)"
    rf"(?: {_LATER}| {_SCOPE})?(?= ?:))"
)
_LEAD_IN = (
    rf"{_FILLER}(?P<lead>(?P<asking>{_ASKING})?(?:(?P<keep>{_KEEP})|(?P<mind>{_MIND})|{_HEADING}"
    rf"|(?P<later>{_LATER}))"
    rf"(?:(?<= )|(?![\w'(/])))(?:,? ?(?:{_LATER}|{_SCOPE}|please|for later|for me))?"
    rf"(?P<link>(?: {_THING}(?:,? (?:{_LATER}|{_SCOPE}|please|for later|for me))?)?\*{{0,2}}(?: ?[:,]| [-–—]"
    r"| ?—|[.!]*+$)| that\b| to\b)?[\s*]*+"
)
_CLOSING = (
    rf"(?:,? (?P<later>{_LATER})|(?:[,;]| [-–—]) ?(?:so |and )?(?:please )?(?:{_KEEP}|{_MIND})(?: {_THING})?"
    rf"(?: {_LATER})?)(?:,? please)?[.!]{{0,5}}$"
)
_REPEAT = (
    r"(?:(?:as |like )?i(?:'ve| have)? (?:already |just )?(?:told you|asked you|said)(?: this| that)?"
    r"(?: already| before| earlier| twice| (?:\w++ ){1,2}times)?"
    r"|i keep (?:telling you|saying)|how (?:many times|often) (?:do i (?:have|need) to|must i|have i) "
    r"(?:tell you|told you|say|said|repeat)(?: this| it| myself)?|for the (?:last|\w{1,9}th|third) time"
    r"|(?:once|yet) again|again(?=[,:]))"
)
_RULE_FORM = (
    r"(?:no|never|always|don'?t|do not|not to|(?:to )?(?:stop \w+?ing|(?:only )?use|always|never)|avoid"
    r"|we (?:only |don'?t |do not |never |always )?use|i (?:prefer|hate|don'?t (?:want|like))) \S"
)
# Words that narrow a rule: a clause before it, a sentence after it, and a sentence that may do so.
_CONDITION = (
    r"(?:(?:only|just|at least) )?(?:in|on|for|inside|within|under"
    r"|outside|across|with|during|at|when(?:ever)?"
    r"|while|where|if|unless|except|before|after|regarding|as (?:for|long as))\b"
    r"(?! (?:general|short|fact|any case|that case|least|last|real|what it"
    r"|second thought|\w++'s sake|the (?:\w++ time|love|record))\b)"
)
_EXCEPTION = (
    r"\W{0,3}(?:(?:but|well|ok|oh|and),? )?(?:except|unless|excluding|(?:other than|apart from|aside from)"
    r"(?! that)|as long as|provided|(?:the )?(?:only |one )?exceptions?\b"
    r"|(?:only|not|just|never(?<=but never)|at least) (?:in|on|for|when|if|with|inside|outside|under|after)\b"
    r"|not the )"
)
_RESERVATION = (
    r"^\W{0,3}(?:but|however|although|though|otherwise"
    r"|until)\b(?!,? (?:first|now|for now|please|can you|let))"
    r"|\b(?:though|tho|only)\W{0,3}$|\b(?:except(?:ions?)?|exempt|appl(?:y|ies) (?:only )?(?:to|in)|goes for"
    r"|only (?:about|for|in)|(?:is|are|'s) (?:still )?(?:fine|ok|okay|allowed)|can (?:stay|keep|still))\b"
)
_OWN_CLAUSE = (
    r"\b(?:i|we|you|it|that|this|is|are|was|were|has|have|not|no|thanks?|good|great|nice|perfect|cool|works"
    r"|done|\w++n't|\w{2,20}ed)\b"
)
_QUESTION = (
    r"(?:^|[,:;] |[-–—] )(?:(?:what|how|why|who)(?:'?s|'?d)?\b(?! (?:i|we|you) )"
    r"|^which\b|wheres\b|where's\b|(?:which \w++|where|when) (?:do|does|did|is|are|should|can|would|will)\b"
    r"|(?:do|have) (?:i|we|you)\b|(?:does|did|is|are|was|should|shall|can|could|would|will|isn't|aren't) "
    r"(?:i|we|you|it|there|they)\b(?<!can you)(?<!could you)|^(?:does|did|is|are|should|shall|can) "
    r"|any (?:idea|tips|advice|thoughts)|i(?: was|'m| am)? (?:wonder|curious)|(?:right|correct)\W{0,3}$)"
)
_ONWARDS = r" (?:with|is|was|to|on|from|in the|and)\b"  # "going forward with the plan"
_JOINT = r"[,;] | [-–—]{1,2} |—|\n| (?=(?:and|but) )|\("
_REPORTED = (
    r"\b(?:should|must|shall|will|would|can|could|needs? to|has to|said|says?|wrote|told|tells?|if|when"
    r"(?:ever)?"
    r"|unless|once|after|so that|to (?:\w++ ){1,4}$)\b|^(?:i(?! need| want|'d like)|it|they|he|she|make (?:it"
    r"|the|them)|have|let (?:it|the))\b"
)

_TASK_VERB = (
    r"(?:fix|add|implement|create|build|make|write|update|change|refactor|rename|remove|delete|move|run|rerun"
    r"|try|check|install|redo|revert|undo|switch|replace|convert|continue|finish|open|look|show|go|get|set"
    r"|start)"
)
_NEXT_TASK = (
    r"(?:[,;]| [-–—]| and\b) ?(?:(?:and|but|so) )?(?:now(?! on)|for now(?=,? \w++ \w)|anyway|let'?s|(?:can"
    r"|could) you|go ahead)\b"
    rf"|(?:,? so|[;\n]| [-–—]|,(?= please)) ?(?:please |just )?{_TASK_VERB} (?:the|this|that|it|those|them"
    r"|again)\b"
    rf"|,? (?:and |then |and then )(?:please )?{_TASK_VERB} (?:this|that|those|these|the (?:failing"
    r"|broken))\b"
)
_ANY_TASK = rf"(?:,|,? (?:and|so|then|and then)) (?:please |just )?{_TASK_VERB}\b(?= )"
_LAST_TASK = rf"(?:[,;]|,? so) (?:please |just )?(?P<verb>{_TASK_VERB}) (?!and |or )[^,]{{1,80}}$"
_SUBJECT = r"(?:i|we|my|our|the|this|all|every|there)\b"
_PASSING = (
    r"\b(?:for (?:now|the moment|the time being|today)|(?:this|that) (?:time|once)|right now|at the moment"
    r"|temporarily"
    r"|(?:for|in|during|of|on) (?:this|the current) (?:one|task|session|chat|conversation|change|pr|ticket"
    r"|run|step|fix"
    r"|commit|branch|case))\b"
)
_WITHDRAWN = (
    r"\b(?:just kidding|jk|never ?mind|(?:scratch|forget|ignore) that|(?:just|only) for (?:now|today|this))\b"
)
_DATED = (
    r"\b(?:today|tonight|tomorrow|yesterday|earlier|yet|(?:i|we|you)(?:'ve| have)? (?:just|already|still))\b"
)
_POINTING = (
    rf"\b(?:this|these|those)\b(?! {_PLACE})|\b(?:that (?:way|one|file|again)|the (?:same|above|other|latter"
    r"|former)"
    r"|(?:like|do|doing|of) (?:that|so)|above|below|as follows|the following|option \w)\b|\b(?:that"
    r"|there)\W{0,5}$"
)
_SOFTWARE = (
    r"\b(?:the|it|each) (?:\w++ ){0,2}?(?:app(?:lication)?|button|page|form|dialog|modal|screen|endpoint"
    r"|function"
    r"|method|component|widget|script|program|tool|bot|ui|api|server|system|field|menu|cli|command|parser"
    r"|site)"
    r" (?:should|must|needs to|has to|will|shall|is to)\b|\b(?:the|a|each) (?:user|customer|visitor|player)\b"
    r"|\busers (?:can|should|will)\b"
)
_UNSURE = (
    r"\b(?:maybe|perhaps|might|may (?:want|need|add)|could|probably|someday|not sure|i guess|i think"
    r"|we'll see)\b"
)
_OF_THE_TALK = (
    r"\b(?:i|we|you) (?:told|asked|said|talked|discussed|mentioned)\b|\bthe (?:first|second|last) one\b"
    r"|^you(?:'re| are) (?!to |not |never |only |allowed )|^let'?s (?:finish|start|continue"
    r"|fix|move|get|do)\b"
    r"|^whenever you(?:'re| are| can| get| have)\b"
)
_IN_HAND = (
    r"\b(?:(?:the|your) (?:first|second|third|last|latest|previous|new|old|original|current|simpler) "
    r"(?:approach|option|way|version|idea|solution|suggestion|plan|design|variant|method|attempt)"
    r"|the (?:\w++ ones|new (?:helper|function|class|file|name|format))|the failing|keep going"
    r"|your (?:approach|idea|solution|suggestion|plan)|(?:approach|plan|variant) [a-d1-4]|remaining|the rest"
    r"|(?:lines?|steps?|phase) \d++)\b"
    r"|^the (?:function|method|class|variable|loop|helper|handler"
    r"|component|button|field|file|test|bug|error) "
    r"(?:\w{1,20}s|now|will|should)\b"
)
_BEHAVIOUR = (
    r"(?!all |every |each |any |our )(?:\S++ ){1,4}?(?:returns|raises"
    r"|throws|takes|accepts|emits|renders|shows"
    r"|displays|prints|retries|expects|defaults)\b"
)
_CODE = (
    r"\b(?:use|not|never|of|than) (?:[^\s,]|[\d\W]{1,5}"
    r"|(?!snake_)[a-z]++[_(.]\S{1,40}|map|foreach|filter|reduce|let"
    r"|var|const|for|while|list|dict|set|tuple|int|float|null|none|true|false"
    r"|await|async|idx|tmp|err|ctx|res|req)(?:[\s,.]|$)"
)
_JOKE = r"\b(?:lol|lmao|rofl|(?:ha){2,9}|hehe)\b|[:;]-?[)p](?!\S)|[😂🤣😅😉😜🙃]"
_REMARK = (
    r"^(?:i(?:'ll| will| won't|'m (?:going to|gonna)| am going to"
    r"| promise|'m never| should| need to| have to)|ill"
    r"|(?:i|we|you)(?:'ve| have)? (?!decided|agreed|switched|moved"
    r"|migrated|renamed|need)(?:\w{2,20}ed|broken?"
    r"|owe|forgot|did|didn't|made|wrote|left|lost|ran|got|had|was|were)"
    r"|i(?:'m| am) (?:tired|busy|hungry|late|away|off"
    r"|out|in a))\b"
    r"|\b(?:(?:more|be) careful|do better|try harder|was|were|failed"
    r"|crashed|(?:is|are) (?:broken|down|failing|due)"
    r"|(?:have|got) an? (?:\w++ )?(?:meeting|call|appointment|demo|flight|interview|deadline)"
    r"|(?:at|by|until) (?:noon|\d\d?(?::\d\d)? ?(?:[ap]m|o'clock|(?=\W{0,3}$)))"
    r"|in (?:an?|\d++) (?:minute|min|hour|day)s?|(?:next|last) (?:week|month|night)"
    r"|(?:on|by|until|next) (?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_HABIT = (
    r"\b(?:always|never|whenever|every|each time|any ?time|before (?:\w++ing|each|any)|after (?:each|any)"
    r"|instead of)\b"
)
_ONE_OFF = (
    r"\b(?:you (?:need|have|still|were|are|must|should)|(?:we|i|you)(?:'re|'m| are| am) (?:only )?(?!using"
    r"|running|living)\w+?ing|needs? (?:to|an?))\b"
)
_CLAUSE = (
    r"(?:i|we|you|always|never)\b|(?:\S++ ){1,6}?(?:is|are|isn't|aren't|has|have|must|should|can't|cannot"
    r"|doesn't"
    r"|don't|always|never|only|uses?|runs?|lives?|needs?|requires?|goes|go|means?|prefers?)\b"
)
_RECALLED = (
    r"(?:when|how|what|why|where|who|which|if|whether|me|about)\b|(?:the |that )?(?!here|today)\w++ (?:we|i"
    r"|you|when|where|from last) "
)

_OCCASION = r"(?:(?:when|before|after) (?:you |\w+?ing\b)[^,]{0,60}, )"
_COMMAND = (
    rf"(?P<scope>{_SCOPE},? )?(?P<occasion>{_OCCASION})?(?:please |(?P<we>we )|you (?:should |must )"
    rf"|{_ASKING})?"
    r"(?:always|never(?:,? ever)?|(?:don'?t|do not) ever) (?:(?:make sure|remember|be sure) (?:to "
    r"|you ))?(?P<verb>[a-z-]++) (?!out |into )\S"
    r"|(?:whenever|every time|each time|any ?time) you [^,]{3,80}, (?:please )?(?!it\b|the\b|i\b"
    r"|you\b)(?P<then>[a-z]++) "
)
_CUSTOM = (
    r"we (?:only )?use (?!an? |the )[^,;]{1,40}?(?:,| and| but)? (?:never|not|instead of|rather than) \S"
    r"|(?:we )?(?:don'?t|do not) use (?!an? |the )[^,;]{1,30}[,;] we use \S"
    r"|i (?:always |generally |usually )prefer \S|i prefer (?!an? |the |to )[^,;]{1,30} over \S"
    r"|i (?:always|never) (?:want you to|use) \S"
    r"|(?:our|the team's|the project's) (?:\w++ )?(?:convention is|(?:policy|rule"
    r"|standard) is (?:to|that)) \S"
    rf"|(?:this|our) {_PLACE} (?:only |always |never )?(?:uses|follows|requires) (?!too |a lot"
    r"|lots|more |some )\S"
)
_LIKELY = (
    r"(?:we (?:only |don'?t |do not )?use|i prefer|next time,?|note that (?:we|our|i|my)) (?!an? |the |it "
    r"|th)\S|no (?:[\w-]++ ){1,3}?in (?:commit|pr\b|prs\b|pull request|your|our)"
)
_PRACTICE = r"(?:we |i )?(?:always|never|only use|use|prefer|follow|(?:don'?t|do not) (?:use|allow))\b"
_WORKFLOW = (
    r"\b(?:(?:force.)?push(?:ing)? (?:\w++ )?to|force.push|commit(?:s|ting)?|pushing|rebase|squash|deploy"
    r"(?:ing)?|prs?"
    r"|pull requests?|git|lint(?:er)?|run (?:\w++ ){0,3}tests|ask(?:ing)? (?:me|before|first)|without asking"
    r"|changelog)\b"
)
# What a person tells a colleague to do. Verbs such as show, return and retry say what a program should do.
_WORKING_VERBS = """
use run write ask answer reply respond explain tell commit push force-push force merge rebase squash amend
deploy test lint format edit modify touch change add put keep follow prefer check create update install
delete remove name document mock hardcode hard-code import assume apologize apologise sign pin work branch
include make leave
"""
# The patterns are slow to compile, so a sentence must first hold one of these.
_LEAD_IN_HINTS = (
    *("remember", "memor", "note", " down", "forget", "in mind", "record", "reminder", "for later", "rule"),
    *("from now", "from here", "from today", "this point", "starting ", "forward", "henceforth", "future"),
    *("next time", "convention", "policy", "preference"),
)
_REPEAT_HINTS = ("told", "tell", "said", "say", "asked", "repeat", "time", "again")
_RULE_HINTS = (
    *_LEAD_IN_HINTS,
    *_REPEAT_HINTS,
    "no ",
    "always",
    "ever",
    "time",
    "use",
    "prefer",
    "follow",
    "requires",
    "allow",
    "standard",
)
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
        if sentence.start < done or not any(hint in sentence.words for hint in _RULE_HINTS):
            continue
        found = _requested(sentences, number)
        if found is None:
            found = _standing(sentences, number)
            if not any(each.explicit for each in found):
                found = _repeated(sentences, number) or found
        for plain in found:
            if plain.text[0] < done:  # an exception to the rule before it
                continue
            rule = _with_exceptions(_with_scope(plain, sentences, number), sentences)
            is_presented = any(
                _presents(*pair) for pair in pairwise(sentences[: number + 1]) if pair[0].start not in leads
            )
            after = (each.words for each in sentences if each.start >= plain.text[1])
            is_withdrawn = _compiled(_WITHDRAWN).search(next(after, ""))
            yield rule._replace(explicit=rule.explicit and not is_presented and not is_withdrawn)
            done = max(done, rule.text[1])
            leads.add(sentence.start)


def words_of(text: str) -> list[str]:
    return _compiled(r"[\w']++").findall(text)


def after_filler(words: str) -> int:
    """Where a sentence begins, after the likes of "no," and "oh, and"."""
    found = _compiled(_FILLER).match(words)
    return found.end() if found else 0


def is_passing(words: str) -> bool:
    """Whether the person says that it holds only for now."""
    return _compiled(_PASSING).search(words) is not None


def is_question(words: str) -> bool:
    """Whether a lead-in is followed by a question, as in "as a rule, how big should it be"."""
    lead = any(hint in words for hint in _LEAD_IN_HINTS) and _compiled(_LEAD_IN).match(words)
    return bool(lead and _compiled(_QUESTION).match(words[lead.end() :]))


def _with_scope(rule: Rule, sentences: Sequence[Sentence], number: int) -> Rule:
    """Takes in what says where the rule holds, as in "in the frontend, from now on use tabs"."""
    sentence = sentences[number]
    words, start, sure = sentence.words, min(rule.quote[0], sentence.end) - sentence.start, rule.explicit
    if rule.text[0] >= sentence.end:  # an item, which cannot be joined to its heading
        is_narrowed = bool(_compiled(_CONDITION).match(words, after_filler(words)))
        return rule._replace(explicit=sure and not (is_narrowed and not _compiled(_SCOPE).search(words)))
    head, first = words[: max(start, 0)], start
    for begin in reversed([0, *(each.end() for each in _compiled(_JOINT).finditer(head))]):
        at = begin + after_filler(words[begin:])
        clause = _compiled(_JOINT).split(head[at:])[0].strip(" ,:")
        if not clause or _compiled(f"{_REPEAT}|{_SCOPE}$|(?:and|but)$").match(clause):
            continue
        if not _compiled(_CONDITION).match(clause):
            if len(clause.split()) > 3 or _compiled(f"^{_TASK_VERB}\\b|{_OWN_CLAUSE}").search(clause):
                break
            sure = False  # a bare name, as in "frontend only, ..."
        first = at
    if first < start:
        sure = sure and _stands_alone(words[first : rule.text[1] - sentence.start])
        first += sentence.start
        return Rule((first, rule.quote[1]), (first, rule.text[1]), sure)
    before = sentences[number - 1].words if number else ""
    is_fragment = bool(_compiled(_CONDITION).match(before)) and len(before.split()) <= 5 and "," not in before
    is_narrowed = is_fragment or bool(_compiled(r"\b(?:only (?:about|for|in)|applies)\b").search(before))
    return rule._replace(explicit=sure and not (is_narrowed and not _compiled(_LATER).match(before)))


def _with_exceptions(rule: Rule, sentences: Sequence[Sentence]) -> Rule:
    """Takes in the sentences that narrow the rule, as "Unless it's on local." does."""
    for each in [each for each in sentences if each.start >= rule.quote[1]][:3]:
        is_plain = _compiled(_EXCEPTION).match(each.words)
        is_next = each.start - rule.quote[1] <= 6
        if not is_plain and not (is_next and not each.is_item and _compiled(_RESERVATION).search(each.words)):
            if each.is_item or _compiled(f"{_HABIT}|{_LATER}|remember").search(each.words):
                break  # the next rule
            continue
        if not is_next:  # a reason, a task or a paste lies between them
            return rule._replace(explicit=False)
        is_clear = not asks(each.words) and not _compiled(f"{_PASSING}|{_POINTING}|{_DATED}").search(
            each.words
        )
        end = each.start + _statement_end(each.words, 0)
        sure = bool(is_plain) and is_clear and each.certain and end - rule.text[0] <= _RULE_CHARACTERS
        rule = Rule((rule.quote[0], end), (rule.text[0], end), rule.explicit and sure)
    return rule


def _repeated(sentences: Sequence[Sentence], number: int) -> list[Rule]:
    """A rule that the person says they have given before. It may still be about the task in hand."""
    sentence = first = sentences[number]
    words = sentence.words
    said = any(hint in words for hint in _REPEAT_HINTS) and _compiled(rf"\b{_REPEAT}[\s,:.!?–—-]*+").search(
        words
    )
    if not said or ":" in words[: said.start()]:
        return []
    start, end = said.end(), len(words)
    if said.start() > after_filler(words):  # it comes after the rule
        if said.end() < len(words):
            return []
        start, end = 0, len(words[: said.start()].rstrip(" ,;-–—"))
    elif start == end:  # a sentence of its own
        near = [*sentences[number + 1 : number + 2], *sentences[max(number - 1, 0) : number]]
        ruled = (each for each in near if _compiled(_RULE_FORM).match(each.words, after_filler(each.words)))
        sentence = next(ruled, sentence)
        words, start, end = sentence.words, 0, len(sentence.words)
    start += after_filler(words[start:])
    end = start + len(words[start : min(end, _statement_end(words, start))].rstrip("?"))
    body = words[start:end]
    if not _compiled(_RULE_FORM).match(body):
        return []
    is_mild = said[0].startswith(("as ", "like ", "again", "once", "i said"))
    is_general = _compiled(f"{_HABIT}|^(?:{_CUSTOM})").search(body) or (
        not is_mild and _compiled(_WORKFLOW).search(body)
    )
    is_local = _compiled(rf"^(?:not )?to |^no (?:output|response|luck)|\b(?:the|anything)\b|{_CODE}").search(
        body
    )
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
    for joint in _compiled(_JOINT).finditer(words):
        before = words[after_filler(words) : joint.start()]
        is_contrast = words.startswith("but ", joint.end())
        if _compiled(_REPORTED).search(_compiled(_ASKING).sub("", before)) or ":" in before:
            return
        if is_contrast or not is_passing(before):
            yield joint.end()


def _requested(sentences: Sequence[Sentence], number: int) -> list[Rule] | None:
    """None if the sentence does not ask for anything to be kept."""
    sentence = sentences[number]
    words = sentence.words
    if not any(hint in words for hint in _LEAD_IN_HINTS):
        return None
    for start in _clause_starts(words):
        lead = _compiled(_LEAD_IN).match(words, start)
        if lead and lead.end() < len(words):
            return _asked(sentence, lead, lead.end(), sentence.start + lead.start("lead"))
        if lead and words.rstrip("*").endswith(":"):
            return _listed(sentence, lead, sentences[number + 1 :])
        if lead and not start and not lead["later"]:
            return _pointed_at(sentences, number, lead)
    closing = _compiled(_CLOSING).search(words)
    if not closing:
        return None
    start = after_filler(words)
    for joint in _compiled(r"(?:[,;]| [-–—]) ?(?:and|but) |; |, (?=(?:please|just) )").finditer(words):
        if joint.end() < closing.start() and _compiled(_TASK_VERB).match(words, start):
            start = joint.end() + after_filler(words[joint.end() :])
    body = words[start : closing.start()]
    # "That will help going forward" and "we could add it in the future" ask for nothing.
    scope = _compiled(rf"{_CONDITION}[^,]{{1,60}}, ").match(body)
    is_order = body[scope.end() if scope else 0 :].partition(" ")[0] in (
        *_WORKING_VERBS.split(),
        "always",
        "never",
        "don't",
        "do",
        "call",
        "stop",
    )
    is_ours = _compiled(r"(?:we(?:'ll| will)?|let'?s|i want you to|you should) (?!be |need|can)").match(body)
    is_motion = body.endswith((" keep", " for", " by", " when", " is", " are", " start", " of"))
    if closing["later"] and (is_motion or not (is_order or is_ours)):
        return []
    is_vague = "future" in (closing["later"] or "") and not _compiled(rf"{_PRACTICE}|don't|ask").match(body)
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
        is_task = _compiled(rf"now\b|(?:please )?{_TASK_VERB} (?:the|this)\b").match(each.words)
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
    is_task = _compiled(rf"{_TASK_VERB}\b").match(before.words, start)
    quote = (before.start + start, request.end if is_near else before.end)
    return _judged(before, start, len(before.words), quote, sure=is_near and not is_task)


def _asked(sentence: Sentence, lead: re.Match[str], start: int, quoted_from: int) -> list[Rule]:
    """The statement that begins at `start`, judged by the lead-in that it follows."""
    words, link = sentence.words, (lead["link"] or "").strip()
    start += after_filler(words[start:])
    asking = _compiled(_ASKING).match(words, start)
    start = asking.end() if asking else start
    if again := _compiled(_LEAD_IN).match(words, start):  # "from now on, remember to ..."
        start = again.end() if again.end() < len(words) and again["link"] else start
    end = _statement_end(words, start)
    if (asking or lead["asking"]) and words.endswith("?") and end == len(words):
        end -= 1
    body = words[start:end]
    is_habit = bool(
        _compiled(_HABIT).search(lead[0] + body) or _compiled(f"{_LATER}|{_SCOPE}").search(lead[0] + body)
    )
    is_enquiry = _compiled(
        r"(?:tell|show|remind) me (?:the|how|what|where|which|why)|explain (?:how|what|why)"
    )
    sure = True
    if lead["later"] and "reference" not in lead["later"] and _compiled(_BEHAVIOUR).match(body):
        sure = False  # a change to the program
    elif is_enquiry.match(body):
        sure = bool(_compiled(rf"{_HABIT}|\b(?:before|after|when)\b").search(body))
    elif lead["keep"] or lead["mind"]:
        if (link == "to" and not is_habit) or (link in ("", "that") and not _is_clause(body, link)):
            return []  # a reminder for the task in hand, a recollection, or what a program is to remember
        sure = is_habit or not _compiled(_ONE_OFF).search(body)
        if lead["mind"] or link == ",":  # as often said of the task in hand
            sure = sure and (is_habit or bool(_compiled(r"\b(?:i|we|my|our|all|use)\b").search(body)))
    elif lead["later"] and link in ("", "to") and _compiled(_ONWARDS).match(words, lead.end("lead")):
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
    if _compiled(_RECALLED).match(body):
        return False
    is_likely = link and _compiled(rf"{_SUBJECT}|{CODE_NAME}|.{{0,60}}[a-rt-z]s ").match(body)
    return bool(is_likely or _compiled(_CLAUSE).match(body))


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
                _compiled(_CODE).search(body)
                or any(_compiled(_IN_HAND).search(each.words) for each in sentences)
            )
            return _judged(
                sentence, start, end, quote, sure=not (earlier or is_local) and len(sentences) <= 6
            )
    start = after_filler(words)
    if _compiled(_LIKELY).match(words, start):
        return _judged(sentence, start, len(words), (sentence.start + start, sentence.end), sure=False)
    return []


def _is_standing(body: str, others: list[str], *, is_first: bool) -> bool:
    scope = _compiled(rf"{_SCOPE},? ").match(body)
    if _compiled(_CUSTOM).match(body, scope.end() if scope else 0):
        return True
    is_scoped = _compiled(_SCOPE).search(body) is not None
    if is_scoped and _compiled(_PRACTICE).match(body, scope.end() if scope else 0):
        return True
    command = _compiled(_COMMAND).match(body)
    if not command or (command["verb"] or command["then"]) not in _WORKING_VERBS.split():
        return False
    if command["then"] or command["occasion"] or _compiled(_WORKFLOW).search(body):
        return True
    if command["we"] and not is_scoped and body.startswith(" the ", command.end("verb")):
        return False  # "we never check the result" reports a fault
    is_in_task = any(
        _compiled(rf"\b{_TASK_VERB} (?:an?|the|this|it|me)\b|\bshould\b").search(each) for each in others
    )
    return is_first and not is_in_task and not _compiled(r"\bhere\b").search(body)


def _statement_end(words: str, start: int) -> int:
    """Where the person goes on to a task. After an order, "and run ..." is more of that order."""
    ends = [_compiled(_NEXT_TASK).search(words, start)]
    if _compiled(_SUBJECT).match(words, start) and not _compiled(
        r"\b(?:always|should|must|to|when|if)\b"
    ).search(words, start):
        task = _compiled(_ANY_TASK).search(words, start)
        is_task = task and _compiled(r" (?:the|this|that|it|an?)\b").match(words, task.end())
        ends.append(task if is_task else None)
    last = _compiled(_LAST_TASK).search(words, start)
    if last and not _compiled(rf"(?:^|, ){_CONDITION}|\b(?:when|whenever|if|time)\b|, {_TASK_VERB} ").search(
        words[start : last.start()]
    ):
        is_stated = _compiled(_SUBJECT).match(words, start) and "always" not in words[start:]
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
    if _compiled(_QUESTION).search(body):
        return []
    is_general = _compiled(rf"{_HABIT}|\b(?:if|when|unless)\b").search(body)
    is_remark = _compiled(_REMARK).search(body) and (
        not is_general or body.startswith(("i'll", "i will", "i'm"))
    )
    sure = sure and not is_remark and not _compiled(_JOKE).search(sentence.words)
    if _compiled(_SOFTWARE).search(body) and not _compiled(r"\b(?:is|are)\b").search(body):
        return []
    explicit = sure and sentence.certain and len(body) <= _RULE_CHARACTERS and _stands_alone(body)
    return [Rule(quote, (sentence.start + start, sentence.start + end), explicit)]


def _stands_alone(body: str) -> bool:
    if body.endswith(":") or _compiled(f"{_POINTING}|{_DATED}|{_UNSURE}|{_OF_THE_TALK}|{_IN_HAND}").search(
        body
    ):
        return False
    named = 0  # a verb and a noun must come before a pronoun can mean one of them
    for word in words_of(_compiled(r"^it(?:'s| is) (?:important|best|fine|ok) to ").sub("", body)):
        if word in _PRONOUNS and named < 2 and (word != "one" or named):
            return False
        named += word not in STOP_WORDS and word not in ("always", "never", "ever", "please")
    return named >= 1
