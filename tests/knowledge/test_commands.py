import json


def test_terms_and_the_graph(cli):
    cli("knowledge", "define", "Śūnyatā", "see [[Dharma]]", "--alias", "shunyata", "--rendering", "emptiness")
    cli("knowledge", "define", "Dharma", "the teaching")
    cli("knowledge", "define", "Karma", "action")
    cli("knowledge", "relate", "karma", "dharma", "part_of", "--reason", "taught there")
    assert "Standard rendering: emptiness" in cli("knowledge", "term", "SHUNYATA").stdout
    assert (
        cli("knowledge", "paths", "sunyata", "karma").stdout
        == "Śūnyatā -links_to-> Dharma <-part_of- Karma\n"
    )
    assert "taught there" in cli("knowledge", "neighbours", "dharma").stdout
    cli("knowledge", "unrelate", "karma", "dharma")
    assert "No path" in cli("knowledge", "paths", "sunyata", "karma").stdout
    assert "## Karma" in cli("knowledge", "glossary").stdout
    assert "rival definition" in cli("knowledge", "define", "Karma", "fate").stdout
    assert len(json.loads(cli("knowledge", "glossary", "--json").stdout)) == 4
    assert "no term 'nirvana'" in cli("knowledge", "term", "nirvana", status=1).stderr


def test_the_log_goes_out_and_comes_back(cli):
    made = cli(
        "knowledge", "decide", "Use footnotes", "--chapter", 1, "--date", "2025-01-02", "--critical", "--json"
    )
    cli("knowledge", "complete", json.loads(made.stdout)["memory"]["id"], "They", "held")
    lines = cli("knowledge", "decisions", "--lines").stdout
    assert lines == "[2025-01-02] [1] [Use footnotes] [] [They held] #CRITICAL_DECISION\n"
    assert "Added 0 decisions" in cli("knowledge", "read-log", "-", input=lines).stdout
    cli("knowledge", "read-log", "-", "--space", "other", input=lines)
    assert cli("knowledge", "decisions", "footnotes", "--lines", "--space", "other").stdout == lines


def test_skills_and_owners(cli, home):
    cli("knowledge", "skill", "add", "greet", input="Hello, {{who}}")
    assert cli("knowledge", "skill", "fill", "greet", "who=a=b").stdout == "Hello, a=b\n"
    assert "needs a value for who" in cli("knowledge", "skill", "fill", "greet", status=1).stderr
    assert "0 succeeded, 1 failed" in cli("knowledge", "skill", "record-outcome", "greet", "failure").stdout
    cli("knowledge", "skill", "verify", "greet")
    cli("knowledge", "skill", "export", "skills")
    assert (home / "skills" / "greet" / "SKILL.md").exists()
    assert json.loads(cli("knowledge", "skill", "list", "--json").stdout)[0]["verified"]

    assert "procedural: the reviewer" in cli("knowledge", "set-owner", "procedural", "the reviewer").stdout
    assert json.loads(cli("knowledge", "owners", "--json").stdout)["procedural"] == "the reviewer"
    assert "procedural: no owner" in cli("knowledge", "set-owner", "procedural", "").stdout
    assert "Valid: semantic" in cli("knowledge", "set-owner", "terms", "me", status=1).stderr
