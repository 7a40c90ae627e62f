"""The lines of a text that an agent will most likely need again: errors, paths, its start and its end."""

import re
from collections.abc import Iterable, Iterator

from mossbook.sessions.compression.pieces import POINTER
from mossbook.text.sentences import sentences
from mossbook.text.tokens import estimate_tokens

_LINE_CHARACTERS = 300
_PATHS_LABEL = "Paths:"
_GAP = "…"
_GAP_TOKENS = estimate_tokens(f"\n{_GAP}")
_ERRORS_SHARE = 0.6

_ERROR = re.compile(
    r"(?:Error|Exception|Warning)(?::\s++\S|$)|\b(?:ERRORS?|FAIL(?:ED|URE)?|FATAL|CRITICAL|ERR!|Traceback)(?!\w)"
    r"|(?i:(?<!as )\b(?:errors?|fatal|panic)(?:\[\w{1,12}\]| [a-z]{1,4}\d{2,5})?:"
    r"|no such file|not found|permission denied|segmentation fault|timed out|connection refused|panicked"
    r"|\b[1-9]\d{0,5} (?:failed|failing|errors?)\b|\bfailed to\b|\bexit (?:code|status):? [1-9]"
    r"|\b(?:could not|cannot|unable to) (?:find|open|read|load|connect|resolve|import)\b|\bwarning:)|^E {3}"
)
_WORD = re.compile(r"(?:\b[A-Za-z]:(?=\\))?[\w.~@+/\\-]++(?::(?=//)[^\s\"'<>()\[\]]*+)?")
_ESCAPED_BREAK = re.compile(r"\\[nrt](?=\W|$)")
_EXTENSION = re.compile(r"\w\.([a-z][a-z0-9]{0,5})$")
# Without a folder, only a well-known ending tells a file from an attribute.
_ENDINGS = (
    "c cc cfg conf cpp cs css csv dart ex go gradle h hpp html ini ipynb java js json jsonl jsx kt lock"
    " lua md mjs pdf php png proto py pyi rb rs rst scala scss sh sql svelte svg swift tf toml ts tsx txt vue"
    " xml yaml yml"
)
_FILE_ENDINGS = frozenset(_ENDINGS.split())


def extract(text: str, budget: int) -> str:
    """Lines of the text in their order, within a budget of tokens, and a list of the other paths in it."""
    found = lines(text)
    choice = _Choice(found, budget)
    errors = [index for index, line in enumerate(found) if is_error(line)]
    choice.take(_from_both_ends(errors), spare=int(budget * (1 - _ERRORS_SHARE)))
    choice.take([0] if found else [], spare=budget // 3)
    choice.name(POINTER.findall(text) + sorted(paths(text), key=len))
    choice.take([*errors, *([len(found) - 1] if found else [])])
    beside = [near for index in errors for near in (index - 1, index + 1) if 0 <= near < len(found)]
    choice.take(_from_both_ends(beside), spare=choice.room // 2)
    choice.take(_from_both_ends(list(range(len(found)))), until_full=True)
    return choice.text()


def lines(text: str) -> list[str]:
    """The lines that are not blank. A long one is split into sentences, and those to length."""
    found = []
    for line in text.splitlines():
        spans = sentences(line) if len(line) > _LINE_CHARACTERS else [(0, len(line.rstrip()))]
        for start, end in spans:
            found += [
                line[at : min(end, at + _LINE_CHARACTERS)] for at in range(start, end, _LINE_CHARACTERS)
            ]
    return found


def is_error(line: str) -> bool:
    return _ERROR.search(line) is not None


def paths(text: str) -> list[str]:
    """Each file or folder that a text names, once."""
    words = dict.fromkeys(word.rstrip(".\\-") for word in _WORD.findall(_ESCAPED_BREAK.sub(" ", text)))
    return [word for word in words if len(word) <= _LINE_CHARACTERS and _is_path(word)]


def path_list(names: Iterable[str]) -> list[str]:
    listed = " ".join(names)
    return [f"{_PATHS_LABEL} {listed}"] if listed else []


def _is_path(word: str) -> bool:
    if "://" in word:
        return False
    ending = _EXTENSION.search(word[-8:])
    if "/" not in word and "\\" not in word:
        return ending is not None and ending[1] in _FILE_ENDINGS
    is_rooted = word.startswith(("/", "./", "../", "~/")) or word[1:3] == ":\\"
    return ending is not None or (is_rooted and word.count("/") + word.count("\\") > 1 and word[-1].isalnum())


def _from_both_ends(indexes: list[int]) -> Iterator[int]:
    for step in range(len(indexes)):
        yield indexes[-(step + 1) // 2] if step % 2 else indexes[step // 2]


class _Choice:
    def __init__(self, found: list[str], budget: int) -> None:
        self._lines = found
        self._taken: dict[str, int] = {}  # a repeated line is taken once
        self._indexes: set[int] = set()
        self._names: list[str] = []
        self.room = budget - estimate_tokens(f"\n{_PATHS_LABEL}") - _GAP_TOKENS

    def take(self, indexes: Iterable[int], *, spare: int = 0, until_full: bool = False) -> None:
        for index in indexes:
            line = self._lines[index]
            if line in self._taken:
                continue
            is_alone = self._indexes.isdisjoint((index - 1, index + 1))
            cost = estimate_tokens(f"\n{line}") + (_GAP_TOKENS if is_alone else 0)
            if cost <= self.room - spare:
                self._taken[line] = index
                self._indexes.add(index)
                self.room -= cost
            elif until_full:
                return

    def name(self, names: list[str]) -> None:
        for name in self._unseen(names):
            if (cost := estimate_tokens(f" {name}")) <= self.room:
                self._names.append(name)
                self.room -= cost

    def text(self) -> str:
        shown, expected = [], 0
        for index in sorted(self._indexes):
            shown += [_GAP, self._lines[index]] if index > expected else [self._lines[index]]
            expected = index + 1
        if shown and expected < len(self._lines):
            shown.append(_GAP)
        return "\n".join(shown + path_list(self._unseen(self._names)))

    def _unseen(self, names: list[str]) -> list[str]:
        taken = "\n".join(self._taken)
        seen = {*paths(taken), *POINTER.findall(taken)}
        return [name for name in dict.fromkeys(names) if name not in seen]
