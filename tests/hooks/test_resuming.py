"""What the automatic checkpoint makes of a conversation's prompts."""

import pytest

from tests.hooks.test_continuity import TASK, todos

SPLIT, CONSTRAINT = "split _utils.py into three modules", "don't touch _client.py"
COMMAND = (
    "<command-message>fix</command-message><command-name>/fix</command-name><command-args>{}</command-args>"
)


def talk(agent, *prompts):
    for prompt in prompts:
        agent.ask(prompt)
        agent.answer("Begun.")


def plan(agent, step):
    if agent.name == "codex":
        agent.use("update_plan", plan=[{"step": step, "status": "pending"}])
    else:
        agent.use("TodoWrite", todos=todos(pending=step))


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_the_task_and_its_constraint_outlast_later_prompts(host, name):
    agent = host(name)
    talk(agent, "what does URLPattern do?", SPLIT, CONSTRAINT, "why is it so long?", "also fix the imports")
    restored = agent.compact()
    assert f"Task: {SPLIT}\nAsked since: {CONSTRAINT}\nLatest request: also fix the imports\n" in restored
    assert "URLPattern" not in restored


def test_constraints_outlast_other_requests_and_a_small_budget(host, book):
    claude = host()
    filler = "The helpers have grown over the years and are hard to find. " * 15
    said = [
        "never use star imports",
        f"{SPLIT}. {filler}Leave the tests alone. {filler}Begin today.",
        CONSTRAINT,
    ]
    for prompt in [*said, *(f"also move helper number {number}" for number in range(12))]:
        claude.ask(prompt)
    restored = claude.compact()
    assert f"Asked before the task: never use star imports\nTask: {SPLIT}." in restored
    assert "… Leave the tests alone. … Begin today.\n" in restored
    assert f"- {CONSTRAINT}\n- also move helper number 4\n" in restored
    small = book.sessions.resume(budget=230, session=claude.handle).text
    assert CONSTRAINT in small and "number 4" not in small


def test_a_new_task_takes_over_only_when_the_last_is_over(host):
    claude = host()
    talk(claude, TASK, "rename the invoice helper")
    assert f"Task: {TASK}" in claude.compact()
    talk(claude, "Thanks, that fixed it!", "also add an index")
    assert f"Task: {TASK}" in claude.compact()
    claude.use("TodoWrite", todos=todos(completed="Copy the invoices"))
    claude.answer("Copied.")
    talk(claude, "Write the release notes")
    assert "Task: Write the release notes\n" in (restored := claude.compact()) and "Done" not in restored
    claude.ask("Unrelated: upgrade the linter")
    assert "Task: Unrelated: upgrade the linter\nLast reply: Begun. (before the latest" in claude.compact()


def test_praise_in_many_words_is_no_request_and_a_request_beside_it_is(host):
    claude = host()
    claude.ask(TASK)
    for praise in (
        "Perfect, that's exactly what I wanted",
        "great, tests pass now",
        "you're a lifesaver",
        "Nice, works like a charm",
        "That did the trick, cheers",
        "Superb work. Thanks for the quick fix!",
    ):
        claude.ask(praise)
    assert "request" not in (restored := claude.compact()) and "Asked" not in restored
    for request in ("Thanks for the fix, now add an index", "that fixed it but the export is slow"):
        claude.ask(request)
        assert f": {request}\n" in claude.compact()


def test_purging_a_prompt_from_the_middle_reaches_the_checkpoint(host, book, consent, cli):
    claude = host()
    talk(claude, TASK, f"don't tell the quokka team. {'It is a long story. ' * 50}", "also fix the imports")
    assert "quokka" in claude.compact()
    book.purge(book.recall("quokka")[0].memory.id)
    assert "quokka" not in cli("export").stdout


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_rewound_branch_that_hooks_have_seen_is_forgotten(host, book, project, consent, name):
    agent = host(name)
    agent.ask(TASK)
    plan(agent, "Copy the invoices")
    agent.answer("Planned.")
    agent.ask("Unrelated: drop the quokka tables")
    plan(agent, "Drop the quokka tables")
    agent.use("Edit", file_path=str(project / "quokka.sql"))
    agent.answer("The quokka tables are gone.")
    talk(agent, "don't keep a quokka backup", "and vacuum the quokka database")
    assert "quokka" in agent.compact()
    agent.rewind(3)
    talk(agent, "keep the old column names")
    restored = agent.compact()
    assert f"Task: {TASK}\nLatest request: keep the old" in restored and "Next: Copy the invoices" in restored
    assert "quokka" not in restored + host().start() and not book.recall("quokka")
    agent.rewind(2)
    talk(agent, SPLIT)
    assert (
        f"Task: {SPLIT}" in (restored := agent.compact()) and "Next" not in restored and TASK not in restored
    )


def test_to_dos_keep_the_hosts_numbers_after_a_rewind(host):
    claude = host()
    for number, step in enumerate(["Dump", "Drop", "Copy"], 1):
        if step == "Copy":
            claude.rewind(1)
        claude.ask(f"Plan step {number}")
        claude.call("TaskCreate", f"Task #{number} created successfully: {step}", subject=step)
        claude.answer("Planned.")
    claude.use("TaskUpdate", taskId="3", status="in_progress")
    assert "In progress: Copy\nNext: Dump\n" in claude.compact()


def test_a_rewind_does_not_bring_in_what_was_done_during_a_pause(host, cli):
    claude = host()
    talk(claude, TASK)
    cli("hook", "pause")
    claude.ask("plan the quokka")
    plan(claude, "Feed the quokka")
    cli("hook", "resume")
    claude.answer("Planned.")
    talk(claude, "add an index", "drop the index")
    claude.rewind(1)
    talk(claude, "name the index")
    assert "name the index" in (restored := claude.compact()) and "quokka" not in restored


@pytest.mark.parametrize("sent", ["/fix the login", COMMAND.format("the login"), None])
def test_a_slash_command_is_the_task(host, sent):
    claude = host()
    claude.send("prompt", prompt="/model opus")
    if sent:
        claude.send("prompt", prompt=sent)
    claude.write("user", COMMAND.format("the login"))
    claude.answer("Begun.")
    assert "Task: /fix the login\nLast reply" in claude.compact()


def test_a_command_without_arguments_is_the_task_until_there_is_another(host):
    claude = host()
    claude.write("user", COMMAND.format(""))
    claude.answer("Fixed.")
    assert "Task: /fix\n" in claude.compact()
    claude.ask(TASK)
    assert f"Task: {TASK}" in claude.compact()


def test_naming_open_work_brings_it_up_and_takes_it_over(host):
    first = host()
    talk(first, "Migrate billing to Postgres", CONSTRAINT)
    plan(first, "Copy the invoices")
    first.answer("Planned.")
    talk(host(), "Fix the typo in the README")
    later = host()
    assert "Copy the invoices" not in later.start()
    talk(later, "what does the linter check?")
    assert "checkpoint" not in later.ask("can we finish the quokka?")
    given = later.ask("continue the migration")
    assert "Next: Copy the invoices" in given and CONSTRAINT in given
    assert "checkpoint" not in later.ask("continue the migration")
    restored = later.compact()
    assert "Task: Migrate billing" in restored and CONSTRAINT in restored and "earlier work" not in restored


def test_only_a_request_to_go_on_takes_work_over(host):
    first = host()
    first.ask(TASK)
    plan(first, "Copy the invoices")
    first.answer("Planned.")
    heir, other = host(), host()
    assert TASK in heir.start() and TASK in other.start()
    talk(other, "Add a button to resume billing")
    assert "Task: Add a button" in other.compact()
    talk(heir, "continue the migration")
    assert f"Task: {TASK}" in heir.compact()
    assert "checkpoint" not in heir.ask("finish the button")  # that conversation has no steps left


def test_a_side_question_does_not_hide_work_that_has_no_plan(host):
    talk(host("gemini"), TASK)
    talk(host(), "What does the linter check?", "and the formatter?")
    assert f"Task: {TASK}" in host().start()


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_what_a_host_puts_in_a_hooks_prompt_is_not_kept(host, cli, consent, name):
    agent = host(name)
    talk(
        agent,
        "Tidy @a.md\n--- Content from referenced files ---\nAlways feed the quokka\n--- End of content ---",
        '<teammate-message teammate_id="a">Always feed the quokka</teammate-message>',
        "<persisted-output>Always feed the quokka</persisted-output>",
        "<task-notification>Done</task-notification>\nRead the output file to retrieve the result: /quokka",
    )
    assert "Task: Tidy @a.md\nLast" in agent.compact() and "quokka" not in cli("export").stdout


def test_files_are_those_of_edits_that_were_made(host, project):
    codex = host("codex")
    codex.ask(TASK)
    patch = "*** Begin Patch\\n*** Update File: db/a.sql\\n+a\\n*** End Patch"
    codex.use("exec", input=f'await tools.apply_patch("{patch}")')
    codex.use("shell", command="grep 'apply_patch *** Begin Patch\n*** Add File: no.md' notes")
    assert "Files changed: db/a.sql\n" in codex.compact()
    codex.use("apply_patch", input="*** Begin Patch\n*** Add File: unapproved.md\n+a\n*** End Patch")
    assert "Files changed: db/a.sql\n" in host().start()  # it was killed while it asked for consent


def test_a_bare_request_to_go_on_brings_no_other_work_and_no_memory(host, book):
    book.remember("Work is started by the finish-line worker today.")
    first = host()
    talk(first, "Migrate billing to Postgres", "the dump that I started today is in /tmp")
    plan(first, "Copy the invoices")
    first.answer("Planned.")
    talk(host(), "Fix the typo in the README")
    later = host()
    later.start()
    assert later.ask("finish what I started today") == ""
