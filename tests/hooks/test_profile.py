from tests.hooks.test_continuity import TASK, todos
from tests.sessions.test_profile import CORRECTIONS, PREFERENCES, store_all


def test_a_start_gives_the_whole_profile_beside_a_long_checkpoint(host, book):
    store_all(book, PREFERENCES, space="global")
    store_all(book, CORRECTIONS, tags=["user-correction"])
    claude = host()
    for prompt in (TASK, "don't touch _client.py", *(f"also {n}: {'move a table, ' * 40}" for n in range(8))):
        claude.ask(prompt)
    claude.use("TodoWrite", todos=todos(pending="Copy the invoices"))
    claude.answer("Begun. " * 200)
    for given in (claude.compact(), host().start()):
        assert all(f"] {each}\n" in given for each in CORRECTIONS + PREFERENCES)
        assert all(each in given for each in (TASK, "don't touch _client.py", "Copy the invoices"))
        assert "\n".join(book.profile().text.splitlines()[1:-2]) in given
    assert PREFERENCES[0] in claude.ask("What do you know about me?") and not claude.notices


def test_the_person_is_told_once_a_session_when_it_does_not_fit(host, book):
    store_all(book, [f"{text} ({n})" for text in CORRECTIONS for n in range(3)], type="rule")
    claude = host()
    given = claude.start()
    claude.compact()
    assert len(claude.notices) == 1 and "mossbook unpin" in claude.notices[0]
    assert "\n".join(book.profile().text.splitlines()[1:-2]) in given


def test_a_subagent_gets_the_profile_and_leaves_the_session_alone(host, book, cli, failures, tmp_path):
    book.remember("Squash before merging", type="rule")
    for agent in (host("claude-code"), host("codex")):
        agent.ask(TASK)
        agent.use("TaskCreate", subject="Dump")
        agent.answer("Planned.")
        given = agent.send("subagent", agent_id="a1", transcript_path=str(tmp_path / "its-own.jsonl"))
        assert given == book.profile().text and "Squash" in given
        agent.use("TaskUpdate", taskId="2", status="completed")
        assert "Done" not in agent.compact()  # which a second reading of the transcript would bring about
    cli("hook", "pause")
    assert agent.send("subagent", agent_id="a2") == "" and not failures()
