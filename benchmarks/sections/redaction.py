"""How many made-up credentials are removed, and how many harmless look-alikes are altered.

It needs no outside data. A rule that is changed to suit the two lists calls for new ones.
In them, `\\n` is a line break, «…» marks a credential, and `%` codes stand for generated text.
"""

import re
from pathlib import Path
from random import Random
from string import ascii_letters, ascii_lowercase, digits

from benchmarks.bench import Bench
from benchmarks.results import Result, Table
from mossbook.text.secrets import redact

_ALPHABETS = {
    "a": ascii_letters + digits,
    "b": ascii_letters + digits + "+/",
    "d": digits,
    "h": digits + "abcdef",
    "H": digits + "ABCDEF",
    "l": ascii_lowercase + digits,
}
_WORDS = ("harbour", "falcon", "meadow", "copper", "lantern", "walnut", "glacier", "thistle")
_LEAK = 5  # characters of a credential, in a row


def run(_bench: Bench) -> Result:
    kept, altered = failures()
    rows = [
        [name, str(len(_lines(file))), f"{len(wrong)} ({len(wrong) / len(_lines(file)):.1%})"]
        for name, file, wrong in (
            ("credentials that stayed, whole or in part", "credentials", kept),
            ("harmless texts that were altered", "look_alikes", altered),
        )
    ]
    return Result([Table("Redaction", ["error", "texts", "errors"], rows)])


def failures() -> tuple[list[str], list[str]]:
    kept = [text for text in _lines("credentials") if _leaks(text)]
    return kept, [text for text in _lines("look_alikes") if redact(text)[0] != text]


def _lines(name: str) -> list[str]:
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [_filled(line.replace("\\n", "\n")) for line in lines]


def _filled(line: str) -> str:
    random = Random(line)

    def generated(code: re.Match[str]) -> str:
        if code[1]:
            return "".join(random.choices(_ALPHABETS[code[1]], k=int(code[2])))
        word, number = random.choice(_WORDS), random.randrange(10, 2030)
        symbols = f"{word.title()}{random.choice('!#$*^')}{number}{random.choice(ascii_letters)}"
        return {"%w": word, "%n": f"{word.title()}{number}", "%s": symbols}[code[0]]

    return re.sub(r"%([abdhHl])(\d+)|%[wns]", generated, line)


def _leaks(marked: str) -> bool:
    clean = redact(re.sub("[«»]", "", marked))[0]
    around = re.sub("«[^»]*»", " ", marked)
    secrets = re.findall("«([^»]*)»", marked)
    pieces = (each[at : at + _LEAK] for each in secrets for at in range(len(each) - _LEAK + 1))
    return any(each in clean and each not in around and each not in _markers(clean) for each in pieces)


def _markers(clean: str) -> str:
    return "".join(re.findall(r"\[REDACTED:[\w-]+\]", clean))
