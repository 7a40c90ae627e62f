"""A store such as people have: banks, transcripts and exports that were not written for Mossbook."""

import json
import os
from pathlib import Path

from tests.exchange.samples import SAMPLES, sample, write

# A folder with `banks`, `transcripts` and `exports`, to be used in place of the small ones here.
DATA = os.environ.get("TEST_PAGES_DATA")

BANK = {
    "bare.md": "No heading. Run rm -rf build/*/out/* on src/__init__.py, 2*3*4 times, *gently*.\n",
    "empty.md": "",
    "only keys.md": '---\nauthor: "[[Guide]]"\naliases: [Keys]\ntags: [a b]\n---\n',
    "docs/index.md": "\ufeffAbove.\r\n\r\n# One\r\n# Two\r\n## Under\r\n[Up](../only%20keys.md)\r\n",
    "docs/guide.md": (
        "# Guide\n\n## Empty\n\n#### Deep\n\n[[bare|The bare one]], [[keys]], [[index#Under]], [far][ref],\n"
        "[here](#end), [[nowhere]], [out](../../x.md), [app](app://x), ![shot](shot.png),\n"
        "[![badge](https://example.org/b.png)](https://example.org) `[[code]]`[^1]\n\n"
        f"```\n{'wide ' * 60}\n```\n\n| a | b |\n|-|-|\n| {'x' * 90} | [[empty]] |\n\n"
        "## End\n\n[^1]: Footnote\n\n[ref]: /docs/\n"
    ),
}


def write_bank(folder):
    for name, text in BANK.items():
        write(folder / name, text)
    return folder


def fill(book, folder):
    if DATA:
        banks = sorted(Path(DATA, "banks").iterdir())
        files = sorted(
            file for each in ("transcripts", "exports") for file in Path(DATA, each).rglob("*.json*")
        )
    else:
        banks, files = [write_bank(folder / "untidy")], [sample(folder / each, each) for each in SAMPLES]
    for each in banks:
        book.bank.add(each)
    for each in files:
        if each.stem == "swe-agent":  # a conversation to a line, which is no import format
            for line in each.read_text("utf-8").splitlines():
                book.learn(json.loads(line)["messages"])
        else:
            book.import_from(each)
