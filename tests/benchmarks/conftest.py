import json

import pytest

HOME = [
    (
        "The boiler was serviced in March and its pressure valve was replaced.",
        "When was the boiler serviced?",
    ),
    ("Our cat refuses every food except tinned sardines in spring water.", "What food will the cat eat?"),
    ("The spare key to the shed hangs behind the kitchen calendar.", "Where is the spare key to the shed?"),
    ("Swimming lessons moved from Monday to Thursday evenings this term.", "Which day are swimming lessons?"),
]
WORK = [
    ("Invoices are stored in PostgreSQL and copied to cold storage nightly.", "Where are invoices stored?"),
    ("The linter rejects any function with more than twelve branches.", "What does the linter reject?"),
    ("Release builds are signed with the hardware token in the safe.", "How are release builds signed?"),
    ("Flaky browser tests are retried twice before the pipeline fails.", "Are flaky browser tests retried?"),
    (
        "The staging cluster is rebuilt from scratch every Sunday night.",
        "When is the staging cluster rebuilt?",
    ),
]


def store(pairs, **fields):
    return {
        "name": "tiny",
        "memories": [
            {"key": f"k{index}", "content": text, **fields} for index, (text, _) in enumerate(pairs)
        ],
        "questions": [{"query": query, "evidence": [f"k{index}"]} for index, (_, query) in enumerate(pairs)],
    }


@pytest.fixture
def data(tmp_path):
    """Two suites: `home` has four stores of dialogue, and `work` has one of notes."""
    folder = tmp_path / "data" / "recall"
    folder.mkdir(parents=True)
    talk = {"type": "message", "author": "user", "session": "s1", "occurred_at": "2024-05-08T13:56:00Z"}
    suites = {"home": [store(HOME[:count], **talk) for count in (2, 2, 3, 4)], "work": [store(WORK)]}
    for name, stores in suites.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, stores)) + "\n", encoding="utf-8")
    rules = store(WORK)
    rules["questions"].append({"query": "rename this variable", "evidence": [], "fine": []})
    (folder.parent / "coding").mkdir()
    (folder.parent / "coding" / "rules.jsonl").write_text(json.dumps(rules), encoding="utf-8")
    return folder.parent
