"""What the upgrade trial runs inside an installation. It uses only names that the first release had."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

from mossbook import Mossbook

QUESTIONS = ("when do we ship?", "what is a reservation?", "how do I roll back?", "which indentation?")


def furnish():
    from mossbook.adapters.anthropic import MemoryTool
    from mossbook.adapters.langgraph import MossbookStore

    with Mossbook() as book:
        old = book.remember("We deploy on Fridays", type="decision", tags=["deploy"]).memory
        new = book.remember(
            "We deploy to production on Tuesdays", type="decision", supersedes=[old.id]
        ).memory
        book.update(new.id, tags=["deploy"], reason="Tagged like the old one")
        book.remember("I indent with tabs, 制表符", space="global", extra={"editor": {"width": 4}})
        book.remember("Never run migrations on production", tags=["safety-critical"], expires="2090-01-01")
        many = book.remember_many({"content": f"Invoice {n} was paid late", "type": "log"} for n in range(40))
        book.archive(many[0].id, "Wrong"), book.purge(many[1].id)
        book.update(many[2].id, "Invoice 2 was paid early"), book.undo(book.audit()[0].id)
        book.remember("Weighing two schemas", type="trace")
        book.remember("The fee is ten", space="billing"), book.rename_space("billing", "accounts")
        book.remember("The fee is due monthly", space="fees"), book.merge_spaces("fees", "accounts")
        book.recall(QUESTIONS[0]), book.mark_relevant([new.id])
        book.knowledge.define("Reservation", "Stock that is held for an order", rendering="hold")
        book.knowledge.define("Reservation", "A table that is booked", rendering="booking")
        book.knowledge.decide("Keep prices in cents", chapter=1, reasoning="No rounding", critical=True)
        book.knowledge.add_skill("roll-back", "Roll back to {{tag}} with the amber lever", verified=True)
        book.knowledge.record_outcome("roll-back", True), book.knowledge.set_owner("semantic", "Glossary")
        book.sessions.checkpoint(
            "Move billing to Postgres", done=["Dump the schema"], next=["Copy the invoices"]
        )
        log = {"role": "tool", "content": "\n".join(f"row {n} was read" for n in range(2000))}
        book.sessions.compress([log, *[{"role": "user", "content": "Go on."}] * 4], target_reduction=3000)
        raised = {
            "type": "UPDATE",
            "id": new.id,
            "metadataUpdates": {"importance": 0.9},
            "reason": "Asked for",
        }
        book.garden.propose({"actions": [raised]})
        book.bank.init()
        book.bank.write(book.bank.draft("A 429 means: wait, then retry.", title="Rate limits"))
        Path("notes.csv").write_text("text,date\nThe shop opens at nine,2025-03-04\n")
        book.import_from("notes.csv")
        MemoryTool(book).call({"command": "create", "path": "/memories/a.md", "file_text": "Tea at four"})
        MossbookStore(book).put(("users", "42"), "diet", {"text": "Is vegetarian"})


def look():
    """What a program sees, which must be the same before and after."""
    from mossbook.adapters.anthropic import MemoryTool
    from mossbook.adapters.langgraph import MossbookStore

    with Mossbook() as book:
        seen = {each: book.recall(each)[0].memory.content for each in (*QUESTIONS, "what does a 429 mean?")}
        seen["merged"] = sorted(hit.memory.content for hit in book.recall(space="accounts"))
        seen["inbox"] = [each.id for each in book.garden.inbox() if each.origin == "person"]
        seen["conflicts"], seen["owners"] = len(book.garden.conflicts()), book.knowledge.owners()
        seen["skill"] = book.knowledge.fill_skill("roll-back", {"tag": "v1"})
        seen["resumed"] = "Copy the invoices" in book.sessions.resume().text
        seen["file"] = MemoryTool(book).call({"command": "view", "path": "/memories/a.md"})
        seen["item"] = MossbookStore(book).get(("users", "42"), "diet").value
    print(json.dumps(seen))


def examples(release):
    """Python examples must pass. Most shell ones name files that are not here, so they must be understood."""
    from click.testing import CliRunner

    from mossbook.cli.app import app

    blocks = commands = 0
    for page in (Path(release, "README.md"), *sorted(Path(release, "docs").glob("*.md"))):
        names, text = {}, page.read_text(encoding="utf-8")
        for language, code in re.findall(r"(?ms)^```(python|sh|console)\n(.*?)^```", text):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
                blocks += 1
                continue
            for line in re.findall(r"(?m)(?:^|\$ |\| )mossbook ([^|>\\\n]*)", code):
                words = shlex.split(line, comments=True)
                # These would serve for ever, or call a server that is not ours.
                words += ["--help"] * bool({"web", "--web", "--server"} & {*words})
                done = CliRunner().invoke(app, words, input="", catch_exceptions=False)
                assert not re.search("No such (option|command)|extra argument", done.output), done.output
                commands += 1
    for each in Path(release, "examples").glob("*.py"):
        runpy.run_path(str(each))
        blocks += 1
    print(f"\n{blocks} Python examples ran, and {commands} commands were understood.")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
