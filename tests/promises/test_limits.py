"""Input past each stated limit is refused under a cap on memory and CPU time, and changes nothing."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.promises.limits import LIMITS

ROOT = Path(__file__).parents[2]
PAGES = sorted({each.page for each in LIMITS})


def spellings(number):
    millions = (f"{number // 10**6} million", f"{number // 10**6} MB") if number % 10**6 == 0 else ()
    return (f"{number:,}", *millions, *["one level"] * (number == 1))


def mentions(text, spelled):
    return any(re.search(rf"(?<![\d,]){each}(?!,?\d)", " ".join(text.split())) for each in spelled)


def test_the_docs_state_each_limit():
    pages = {page: (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8") for page in PAGES}
    stated = {page: text + pages["limits"] for page, text in pages.items()}  # on its own page, or in the list
    assert [each.what for each in LIMITS if not mentions(stated[each.page], spellings(each.most))] == []


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on a process's data")
def test_input_past_a_limit_is_refused_and_changes_nothing(home):
    (home / "app" / ".git").mkdir(parents=True)
    path = os.pathsep.join(map(str, (ROOT / "src", ROOT)))
    variables = {"PYTHONPATH": path, "MOSSBOOK_MODEL": "none", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.promises.limits"]
    done = subprocess.run(
        command, cwd=home / "app", env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, f"It ended after {done.stdout[-300:]}{done.stderr}"

    tried = [each for each in LIMITS for _ in each.sizes]
    wrong = [
        line
        for limit, line in zip(tried, done.stdout.splitlines(), strict=True)
        for _, said, unchanged, _ in [json.loads(line)]
        if not (unchanged and mentions(said, [limit.named or f"{limit.most:,}"]))
    ]
    assert wrong == []
