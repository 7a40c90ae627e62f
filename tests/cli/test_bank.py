import json
import shutil
from pathlib import Path

from tests.support import ids_in


def test_a_newcomers_first_steps(cli):
    assert "no memory bank here" in cli("bank", "status").output
    cli("bank", "init")
    assert len(list(Path("memory_bank").glob("*/.gitkeep"))) == 6
    asked = ("bank", "write", "--title", "Orders table", "The orders table has one row for each parcel.")

    refused = cli(*asked, input="n\n", status=1)
    assert "+The orders table has" in refused.stderr and "Add to Memory Bank?" in refused.stderr
    assert not Path("memory_bank/data_schemas/orders-table.md").exists()

    cli(*asked, input="y\n")
    assert '<document source="data_schemas/orders-table.md">' in cli("context", "orders table").stdout
    assert json.loads(cli("bank", "sync", "--json").stdout)["folders"][0]["sections"] == 1
    assert "0 errors, 0 warnings" in cli("bank", "check", "--strict").stdout


def test_exit_statuses_suit_a_scheduled_job(cli):
    assert "no memory bank" in cli("bank", "stale", status=2).stderr
    Path("docs").mkdir()
    Path("docs/old.md").write_text("---\nlast_updated: 2001-01-01\nowner: ops\n---\nSee [[absent]].")
    assert "1 document, 1 section" in cli("bank", "add", "docs").stdout

    assert cli("bank", "stale", status=1).stdout.splitlines()[1].split()[:3] == [
        "old.md",
        "ops",
        "2001-01-01",
    ]
    assert json.loads(cli("bank", "stale", "--days", 99999, "--json").stdout) == []
    assert "old.md:5: error: The link 'absent'" in cli("bank", "check", status=1).stdout

    shutil.rmtree("docs")
    assert "is missing" in cli("bank", "stale", status=2).stderr
    assert "(missing)" in cli("bank", "sync", status=2).stdout
    cli("bank", "remove", "docs")
    assert json.loads(cli("bank", "status", "--json").stdout)["folders"] == []


def test_suggestions_are_listed_and_written_only_once_accepted(cli):
    cli("bank", "init")
    for _ in range(3):
        cli("recall", "naming convention for branches")
    assert "style_guides/naming-convention-for-branches.md" in cli("bank", "suggest").stdout

    (proposal,) = ids_in(cli("bank", "suggest", "--propose").stderr, "prp")
    assert not list(Path("memory_bank").glob("*/*.md"))
    cli("garden", "accept", proposal, "--yes")
    assert Path("memory_bank/style_guides/naming-convention-for-branches.md").exists()


def test_export_takes_filters(cli):
    cli("remember", "We ship on Fridays", "--type", "decision")
    cli("remember", "The sky is blue")
    (file,) = json.loads(cli("bank", "export", "out", "--type", "decision", "--json").stdout)
    assert Path(file).read_text().endswith("We ship on Fridays\n")
