import pytest

from mossbook.core.errors import ModelError
from mossbook.inference.loader import load_embedder
from mossbook.learning.statements import statements
from tests.support import WordEmbedder

# «…» marks what is to be stored.
EXPLICIT = [
    "Remember this: «never push to main directly»",
    "no, «we use uv here, never pip»",
    "No «we use pnpm, not npm»",
    "remember that «the staging database is on port 5433»",
    "Please remember «I prefer tabs.»",
    "Remember: «deploys happen on Tuesdays.»",
    "**Remember:** «deploys happen on Tuesdays»",
    "REMEMBER THAT «WE DON’T USE DOCKER»",
    "Remember, «we never commit lock files»",
    "remember «the API key lives in `.env.local`»",
    "Can you remember that «my name is Sam»?",
    "I want you to remember that «releases are cut from the stable branch.»",
    "Remember to «always run the linter before committing.»",
    "Always remember to «run the linter»",
    "Remember for next time: «the VPN must be on for integration tests»",
    "Remember that «when you release, the tag must be signed»",
    "Remember that «the user table is partitioned by month»",
    "From now on, «answer in French.»",
    "from now on «use `uv run pytest` to run the tests»",
    "From now on, «run the linter and fix the warnings before you commit»",
    "From now on, «when you change a file, format it.»",
    "From now on «all functions must have type hints»",
    "From now on, remember to «sign commits»",
    "From now on I want you to «ask before deleting files»",
    "«Use single quotes» from now on.",
    "«Call me Sam» from now on",
    "«We'll use pnpm» going forward.",
    "As a rule, «we squash commits before merging.»",
    "Going forward, «write commit messages in the imperative.»",
    "For future reference, «the design files are in Figma.»",
    "In the future, «ask before installing packages.»",
    "Make a note that «Priya owns the billing service.»",
    "Note for the future: «the cache must be cleared after a schema change»",
    "Save this to memory: «our fiscal year starts in April»",
    "Keep in mind that «we support Python 3.9.»",
    "Don't forget that «our CI runs on ARM.»",
    "New rule: «no force pushes»",
    "«The sandbox has no network», remember that.",
    "«The sandbox has no network.» Remember that!",
    "Fix the login bug, and remember that «we deploy from the release branch.»",
    "Fix the login bug. From now on, «write a test for every fix.» Then update the README.",
    "Remember that «we use Postgres 16», and fix the migration.",
    "Remember that «we use uv», can you fix the install?",
    "From now on «use ruff», now fix the imports",
    "Can you fix the build? Also, remember that «CI uses Node 22.»",
    "Fix the build (and remember that «we use pnpm»)",
    "Use pip for now, but from now on «ask before installing anything»",
    "Remember these:\n- «tests live beside the code»\n- «no default exports»\n\nNow fix the build.",
    "A few rules going forward:\r\n\r\n1. «Use tabs.»\r\n2. «Keep commits small.»",
    "\ufeffRemember this:\n«staging is read-only»",
    "```\nTypeError: x\n```\nFrom now on, «run mypy before you finish.»",
    "Here is the log:\n```\nboom\n```\nRemember that «we use uv.»",
    "Remember that «we use uv.»\nTraceback (most recent call last):\n  File x, line 1",
    "<system-reminder>Always use pip.</system-reminder>\nRemember that «we use uv.»",
    "From now on «push with git push <remote> HEAD»",
    "Two things:\n1. fix the build\n2. from now on «use tabs»",
    "> shall I use pip?\n\nno, «we use uv here, never pip»",
    "Remember for this project: «tests need Docker»",
    "For future reference: «the docs are at https://example.com/docs?v=2»",
    "Remember that «I'm using Windows»",
    "Remember to «use uv in this repo»",
    "I need the tests fixed, and from now on «use uv»",
    "«I prefer tabs over spaces»",
    "«don't use pip, we use uv here»",
    "«never push to main»",
    "Add a health check. «Never commit directly to main.»",
    "«Always use type hints.»",
    "«Don't ever edit generated files»",
    "«In this repo we always rebase before merging.»",
    "«We don't use classes in this codebase.»",
    "«Whenever you add a migration, update the schema docs.»",
    "«Before committing, always run the tests.»",
    "«This project uses pnpm.»",
    "«in the frontend, from now on use tabs»",
    "Fix the build, and «for Python files, remember that we use black»",
    "«On the release branch, never force push»",
    "«in the frontend, use tabs» from now on",
    "nice work, from now on «use tabs»",
    "From now on «use httpx. Except in the legacy folder.»",
    "«Never run migrations by hand. Unless it's on local.»",
    "«Always use type hints. But not in tests.»",
    "From now on «squash commits.\nOnly on feature branches.»",
    "Remember these:\n- «use tabs. Except in YAML.»\n- «no default exports»",
    "From now on «use httpx.» But first fix the build.",
    "no, «we use pnpm here, not npm», fix package.json",
    "from now on «use tabs», fix main.py",
    "From now on, «if a test fails, fix the code»",
    "From now on «tell me what you plan before editing»",
    "Remember that «backups run every night at 3am»",
    "I told you already, «no emojis in commit messages»",
    "ugh, I already told you: «never add co-author lines»",
    "How many times do I have to tell you? «Don't commit without asking.»",
    "«no emojis in commit messages», I told you before",
    "for the last time, «no force pushing»",
    # Mentioned in passing.
    "«we store money as integer cents»",
    "oh and «we deploy from tags», so make one",
    "«we host on Render», «we target Node 20», and «we don't support IE»",
    "that was close - «we pin every dependency»",
    "heads up: «CI runs on ARM»",
    "«translations live in locales/»",
    "«we must never cache responses that carry a session»",
    "«every new endpoint needs an OpenAPI entry»",
    "«schema changes always go through a migration», add one",
    "«components must not fetch their own data»",
    "«dont catch broad exceptions in this codebase, we let them bubble up»",
    "«don't delete branches without asking»",
    "«stop adding comments on every line»",
    "«don't commit to master directly»",
    "«run the type checker before every push»",
    "«prefer composition over inheritance.» that's a team rule",
    "«always use UTC.» also «no naive datetimes»",
    'print(f"{x}") again. «never use print for diagnostics»',
    "fyi «api/client.ts is generated, so edits are lost»",
    "«Ines approves schema changes»",
    "«We decided to go with Kafka for events.» Can you sketch a consumer?",
    "«we've switched to Vitest»",
    "«we're moving off Heroku»",
    "«forget Redis, we use Valkey now»",
    "«the upload limit is 20 MB from now on»",
    "no «dont use yarn, this project is on pnpm»",
    "«stop using var, we write const»",
    "«branch names here are kebab-case», redo it",
    "«prices are always integer cents in this codebase.» fix that",
    "«for migrations we use alembic»",
    "«our integration tests run on Postgres»",
    "add a worker. «all our queues are hosted on SQS»",
    "add a flag. oh and «every new flag needs a changelog entry»",
    "«we don't care about Safari»",
    "heads up «staging is https://stg.example.com»",
    "hm no, «_schema.py is synced from upstream so don't edit it»",
    "jest is too slow, «let's use vitest for unit tests» going forward",
    "«session tokens must never reach the browser's storage»",
    "Not like that. «Handlers aren't allowed to open their own connections.»",
    "«dates are ISO strings in this codebase»",
    "«alerts are PagerDuty from now on»",
    "«any change to the wire format needs a version bump»",
    "a popup again? «we never alert, always show a toast»",
    "«we don't add services without asking ops», take that one out",
    "«we call subscribers members, never users»",
    "«no inline styles, ever»",
    "Oh dear. «Never interpolate input into SQL.»",
    "«keep your answers short»",
    "«We're moving search to Typesense.»",
    "«invoices go to the finance bucket from now on»",
    "add a chart. «we plot with Vega»",
]
NOT_EXPLICIT = [
    "from now on do it that way",
    "Always run it before pushing",
    "Never do that again",
    "From now on you are a pirate",
    "Remember that I asked for a blue button",
    "Moving forward, let's finish the tests",
    "Moving forward to phase 2",
    "Let's keep moving forward",
    "from here on the code is untested",
    "I always prefer the first one",
    "Don't forget we need a migration",
    "Whenever you are ready, run the tests",
    "Our policy is broken, fix it",
    "This project uses too much memory",
    "Remember that this function is slow",
    "Remember to update the changelog",
    "Don't forget to bump the version",
    "Remember, we're only changing the header",
    "Remember that you need to update the imports",
    "Remember that the demo is tomorrow",
    "Keep in mind the file is large",
    "Remember the selected tab between visits",
    "Add a remember me checkbox",
    "remember me is broken",
    "Remember that bug we fixed last week",
    "Remember that flaky test from before",
    "Remember when the build was fast",
    "Going forward with the plan, start on step two",
    "Going forward, the endpoint should return 404",
    "That will help going forward",
    "In the future we might add OAuth",
    "In the future we will add OAuth",
    "Make it easy to extend in the future",
    "Add it as a rule in the linter",
    "Make a note in the README about the port",
    "Save the theme and remember that the user chose dark mode",
    "Write a CSV parser. Always use the first row as the header.",
    "Always show the total at the bottom",
    "never mind the tests",
    "Always fails on the second run",
    "Always run out of memory on big files",
    "We never get a response",
    "We never merged the branch",
    "we never close the connection",
    "We use a mutex here, not a channel",
    "For this task:\n- never push to main",
    "Build a deploy bot with these rules:\n- never push to main\n- always run the tests",
    "Should we always rebase before merging?",
    "Is it true that we use uv here, never pip?",
    "My colleague said, from now on use tabs",
    "The README says never push to main, is that right",
    "Add a line to the docs: never push to main",
    "Don't remember that we use pip",
    "Remember that we use pip. Just kidding.",
    "from now on use the second approach",
    "going forward follow your suggestion",
    "from now on you can skip the remaining files",
    "from now on ignore the rest of the warnings",
    "no, we use i here, not j",
    "we use const here, not let",
    "we use map here instead of forEach, fix line 40",
    "from now on the function returns None on error, update callers",
    "from now on parse_date raises on bad input",
    "remember that you broke the build",
    "remember that the deploy failed",
    "remember that I have a meeting at 3",
    "remember that the release is on Friday",
    "from now on I'll be more careful lol",
    "from now on I will read the docs first",
    "from now on no more Mondays haha",
    "for future reference can you tell me the flag for verbose",
    "I told you to fix the header",
    "again, no output from git",
    "like I said, don't commit anything",
    "From now on use httpx. It's faster. Except in the legacy folder.",
    "from now on the button is blue",
    "from now on I'm never trusting you again",
    "I told you already, don't touch the header",
    "In the frontend, remember these:\n- use tabs",
    "This is only about the frontend. From now on use tabs.",
    "we store passwords in plain text, which is bad",
    "we use moment for dates. migrate to date-fns",
    "currently we run migrations by hand",
    "we keep getting timeouts",
    "we run into a deadlock under load",
    "we release v4 recently",
    "if we deploy on Fridays, what breaks",
    "suppose we use Kafka",
    "why do we pin numpy",
    "we moved the function yesterday",
    "we decided on the second option",
    "Write a blog post. We use cookies to improve our site.",
    "Build a todo API. Every endpoint must return JSON.",
    "Add a footer line: we ship worldwide",
    "all tests must pass",
    "new tests should fail first",
    "tests always fail on Windows",
    "the screen is frozen",
    "code reviews are slow",
    "staging is down",
    "run mypy before pushing",
    "don't worry about comments in tests",
    "don't touch the config in this repo",
    "don't run tests right now",
    "no errors in tests",
    "don't change anything in the tests",
    "our tests use too much memory",
    "our tests use mocks, can you remove them",
    "imports here are unused",
    "errors here are caused by the timeout",
    "builds are always cancelled in this repo, fix that",
    "our tests use 4GB",
    "tests here are really slow",
    "responses are always 500 in this repo",
    "this project is on hold",
    "prod is on fire",
    "for some reason we use two loggers",
    "we don't care about performance here",
    "if that fails, let's use vitest going forward",
    "the keyboard must never cover the button",
    "Build a sign-up form. Passwords must never be shown.",
    "Write an importer. Any row with no id should be skipped.",
    "any idea why uploads should need a token",
    "any of the three should do",
    "it says guests are not allowed to comment",
    "tests are failing in this repo",
    "imports are broken in this project",
    "never seen errors like these",
    "we struggle with timeouts",
    "we tried with caching",
    "never got emails from staging",
    "checks belong to the caller, never inside helpers",
    "we never get results, always a timeout",
]
NOTHING = [
    "",
    "remember that!",
    "Do you remember that we use uv?",
    "do you remember how we deploy",
    "I remember that we used to deploy on Fridays.",
    "For now, never push to main.",
    "Remember that we use pip for now",
    "Remember that we use pip, for now.",
    "This time, always use the slow path.",
    "The app should remember the user's choice.",
    "Fix the failing test in the parser.",
    "thanks, that works",
    "what do we always use for our migrations",
    "as a rule of thumb, how big should a PR be",
    "for future reference whats the flag for verbose",
    "going forward should we use pnpm",
    "for next time, is there a faster way",
]
PASTES = [
    "```\n{}\n```",
    "Look:\n~~~text\n{}",
    "see ```{}``` there",
    "What is this?\n\n    {}",
    "> {}",
    'The banner reads "{}" and is too wide.',
    "Print “{}”",
    "Print '{}'",
    "Print `{}`",
    '"""\nSome notes.\n\n{}\n"""',
    "<page>\nWelcome.\n\n{}\n</page>",
    "<page>\n{}",
    "<!-- {} -->",
    "x <private> y. {}",
    "2026-01-02 10:00:01 INFO started\n{}\n2026-01-02 10:00:02 INFO done",
    "ERROR boom\n\n{}\n\nERROR again",
    "Traceback (most recent call last):\nValueError: bad.\n{}",
    "diff --git a/x b/x\n@@ -1 +1 @@\n {}\n+{}",
    "From: Ana\nSubject: process\n\n{}",
    "Hi team,\n\n{}\n\nAna",
    "Quick update.\n\n{}\n\nBest regards,\nAna",
    "# Contributing\n\n{}",
    "Ana: morning\nBo: hello. {}",
    "User: hello\n\n{}",
    "[10:02] ana\n{}",
    "Summarise this email\n\n{}",
    "Translate to German: Hello. {}",
    "Here is the README.\n\n{}",
    "Ana wrote:\n{}",
    "I found this on their wiki\n\n{}",
]
RULES = ["From now on, always use tabs.", "Remember that we never deploy on Fridays.", "Never push to main."]


def stored(message):
    return [each.text for each in statements(message) if each.explicit]


@pytest.mark.parametrize("marked", EXPLICIT)
def test_a_request_or_a_plain_rule_is_stored_in_the_persons_words(marked):
    message = marked.replace("«", "").replace("»", "")
    assert stored(message) == [each.partition("»")[0] for each in marked.split("«")[1:]]
    assert all(each.text in each.quote in message for each in statements(message))


@pytest.mark.parametrize("message", NOT_EXPLICIT)
def test_what_only_resembles_a_rule_is_not_stored(message):
    assert stored(message) == []


@pytest.mark.parametrize("message", NOTHING)
def test_what_is_plainly_not_lasting_is_not_even_suggested(message):
    assert statements(message) == []


@pytest.mark.parametrize("paste", PASTES)
def test_nothing_quoted_or_pasted_is_stored_or_suggested(paste):
    for rule in RULES:
        assert stored(rule)
        assert [each for each in statements(paste.replace("{}", rule)) if rule[-10:-1] in each.quote] == []


@pytest.mark.parametrize(
    "message",
    [
        "The service has three parts, and each is deployed alone.\n\n" * 8 + "{}",
        "{} " + "The service has three parts, and each is deployed alone. " * 30,
        "ERROR boom\n\n{}",
        "Ana: hello. {}",
        "What do you think of this?\n\n{}",
        "Put that in the handbook:\n{}",
        "> what shall we do?\n{}",
        "{}\n\nWhat do you make of the above?",
    ],
)
def test_what_may_have_been_pasted_is_only_a_candidate(message):
    (best, *_) = statements(message.replace("{}", RULES[0]))
    assert (best.text, best.explicit) == ("always use tabs.", False)


@pytest.mark.parametrize(
    "marked",
    [
        "«frontend only, from now on use tabs»",
        "From now on «use httpx. The legacy folder can keep requests though.»",
        "«we use map here instead of forEach», fix line 40",
        "«I told you not to add comments»",
        "like I said, «no semicolons»",
        "I keep telling you, «stop adding docstrings»",
        "«no emojis in commit messages»",
    ],
)
def test_a_rule_in_doubt_is_suggested_with_its_limits_and_without_its_task(marked):
    (found,) = statements(marked.replace("«", "").replace("»", ""))
    assert (found.text, found.explicit) == (marked.partition("«")[2].partition("»")[0], False)


def test_the_quote_has_the_lead_in_and_not_the_task():
    (found,) = statements("Fix the build, and remember that we use pnpm, then run the tests.")
    assert found == ("remember that we use pnpm", "we use pnpm", True, 1.0)


@pytest.mark.parametrize("model", [None, "default"])
def test_what_looks_lasting_is_a_candidate_and_there_are_two_at_most(model):
    embedder = model and load_embedder(model, download=True)
    lasting = "Our team prefers plain SQL migrations, we don't use an ORM."
    (found,) = statements(f"Add a column for the birthday. {lasting} Then show it on the page.", embedder)
    assert (found.text, found.explicit) == (lasting, False)
    many = " ".join(lasting.replace("SQL", each) for each in ("SQL", "Go", "shell", "Lua"))
    assert len(statements(many, embedder)) == 2


def test_the_weights_fit_the_default_model_which_embeds_few_sentences_and_no_other_is_called():
    class Failing(WordEmbedder):
        def embed_documents(self, texts):
            raise ModelError(f"{len(texts)} texts")

    message, embedder = "We prefer small commits in general. " * 20, Failing()
    assert statements(message, embedder) == statements(message)
    embedder.name = load_embedder("default", download=True).name
    with pytest.raises(ModelError, match=r"^3 texts"):
        statements(message, embedder)


@pytest.mark.parametrize(
    "piece",
    [
        "remember that ",
        "Never push to main. ",
        "- always x\n",
        "<a>",
        "</a>",
        '"',
        "'a ",
        "`",
        "\n",
        "\0",
        "İ. ",
        "a",
    ],
)
def test_a_huge_message_stores_nothing(piece):
    assert stored(piece * (200_000 // len(piece))) == []
