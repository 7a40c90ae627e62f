import json
from itertools import count

import pytest

from mossbook.learning.work import advance, log_text
from mossbook.transcripts import read_transcript
from tests.exchange.samples import claude_line, lines, write

NO_PYTHON = "bash: python: command not found"
NO_MODULE = "ModuleNotFoundError: No module named 'app'"
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2rS4tU6vW8xY0zC1fG2"


def call(tool, given, output, failed):
    return [
        ("assistant", [{"type": "tool_use", "id": "ID", "name": tool, "input": given}]),
        ("user", [{"type": "tool_result", "tool_use_id": "ID", "content": output, "is_error": failed}]),
    ]


def ran(command, output=""):
    return call("Bash", {"command": command}, output, False)


def broke(command, output):
    return call("Bash", {"command": command}, f"Exit code 1\n{output}", True)


def edited(path, failed=False):
    return call("Edit", {"file_path": path}, "", failed)


def asked(text):
    return [("user", text)]


def replied(text):
    return [("assistant", text)]


def transcript(*parts, cwd="/p"):
    seconds = count()
    return [
        lines(claude_line(*line, next(seconds), cwd=cwd, gitBranch="dev")).replace('"ID"', f'"c{number}"')
        for number, part in enumerate(parts)
        for line in part
    ]


@pytest.fixture
def learn(tmp_path):
    def learn(*parts, **more):
        return advance(
            None, read_transcript(write(tmp_path / "t.jsonl", "".join(transcript(*parts, **more))))
        )

    return learn


@pytest.mark.parametrize(
    ("failed", "error", "worked"),
    [
        ("python a.py", NO_PYTHON, "python3 a.py"),
        ("python a.py", "SyntaxError: invalid syntax", "python3 a.py"),
        ("python -m pytest", NO_PYTHON, "python3 -m pytest"),
        ("python a.py", NO_MODULE, ".venv/bin/python a.py"),
        ("pytest -q", NO_MODULE, "uv run pytest -q"),
        ("pytest", NO_MODULE, "python -m pytest"),
        ("pytest", NO_MODULE, "PYTHONPATH=src pytest"),
        ("pytest", NO_MODULE, "source .venv/bin/activate && pytest"),
        ("pip install rich", "error: externally-managed-environment", "uv pip install rich"),
        ("tsc --noEmit", "sh: 1: tsc: not found", "npx tsc --noEmit"),
        ("rspec", "cannot load such file -- rails (LoadError)", "bundle exec rspec"),
        ("gradle build", "zsh: command not found: gradle", "./gradlew build"),
        ("docker-compose up -d", "docker-compose: command not found", "docker compose up -d"),
        ("npm test", "npm error enoent Could not read package.json", "cd web && npm test"),
        ("docker compose up", "no configuration file provided", "docker compose -f dev.yml up"),
        ("npm install", "npm error code ERESOLVE", "npm install --legacy-peer-deps"),
        ("cargo run", "error: target `a` requires the features: `cli`", "cargo run --features cli"),
        ("sed -i s/a/b/ x", "sed: 1: invalid command code x", "sed -i '' s/a/b/ x"),
        ("grep -P a x", "grep: invalid option -- P", "grep -E a x"),
        ("./build.sh", "bash: ./build.sh: Permission denied", "bash ./build.sh"),
        ("./deploy.sh", "bash: ./deploy.sh: Permission denied", "bash deploy.sh"),
        ("./tools/a.py x", "Permission denied", "python3 tools/a.py x"),
        ("pytest -v", "pytest: command not found", "uv run pytest -q"),
        ("pytest -v", NO_MODULE, "uv run pytest --tb short"),
        ("pytest tests/ -x", NO_MODULE, "python -m pytest tests -q"),
        ("ls --color", "ls: unrecognized option '--color'", "ls -G"),
        ("docker build .", "no matching manifest for linux/arm64", "docker build --platform linux/amd64 ."),
        ("aws s3 ls", "Unable to locate credentials", "aws s3 ls --profile dev"),
        ("aws s3 ls", "Unable to locate credentials", "AWS_PROFILE=dev aws s3 ls"),
        ("aws ec2 describe-vpcs", "You must specify a region.", "aws ec2 describe-vpcs --region eu-west-1"),
        ("python a.py", "KeyError: 'APP_MODE'", "APP_MODE=dev python a.py"),
        ("mix test", "** (Mix) Could not find a Mix.Project", "cd api && mix test"),
        ("flutter test", "Error: No pubspec.yaml file found.", "cd app && flutter test"),
        ("flutter test", "flutter: command not found", "fvm flutter test"),
        (
            "flutter test",
            "app requires SDK version >=3.4, version solving failed",
            "fvm flutter test",
        ),
        ("python .\\a.py", "The term 'python' is not recognized as a cmdlet", "py .\\a.py"),
        ("python a.py", "UnicodeEncodeError: 'charmap'", "$env:PYTHONUTF8='1'; python a.py"),
    ],
)
def test_a_close_variant_that_works_is_a_fix(learn, failed, error, worked):
    [fix] = learn(broke(failed, error), ran("ls; which python3"), ran(worked)).fixes
    assert (fix["failed"], fix["worked"]) == (failed, worked)


def test_a_fix_has_one_key_whatever_the_rest_of_the_command(learn):
    forms = ["{} a.py", "cd web && {} b.py --all", "{} -m pytest 2>&1 | tail -5", "{} - <<'E'\nprint(1)\nE"]
    parts = [
        part
        for form in forms
        for part in (broke(form.format("python"), NO_PYTHON), ran(form.format("python3")))
    ]
    found = learn(*parts, ran("python c.py | head", NO_PYTHON), ran("python3 c.py | head")).fixes
    assert len({each["occurrence"] for each in found}) == 5 and len({each["key"] for each in found}) == 1
    assert found[0]["text"] == "`python a.py` failed (command not found); `python3 a.py` worked."
    assert (
        learn(broke("python a.py", NO_PYTHON), ran("uv run python a.py")).fixes[0]["key"] != found[0]["key"]
    )


@pytest.mark.parametrize(
    ("failed", "error", "worked"),
    [
        ("pyhton a.py", "pyhton: command not found", "python a.py"),
        ("python a.pu", "No such file or directory", "python a.py"),
        ("make --jbos 2", "unrecognized option '--jbos'", "make --jobs 2"),
        ("cd wbe && npm test", "cd: wbe: No such file or directory", "cd web && npm test"),
        ("./ a", NO_PYTHON, "./ a -b"),
        ("npm test", "Error: ECONNRESET", "npm test"),
        ("npm install", "npm error 503 Service Unavailable", "pnpm install"),
        ("npm test", "Error: read ECONNRESET", "CI=1 npm test"),
        ("npm test", "Error: connect ECONNREFUSED", "CI=1 npm test"),
        ("pip install a", "ImportError after Connection reset by peer", "uv pip install a"),
        ("npm run build", "Error: something odd", "yarn run build"),
        ("python a.py", "ZeroDivisionError: division by zero", "uv run python a.py"),
        ("pytest", NO_MODULE, "TZ=UTC pytest"),
        ("pytest -v", NO_MODULE, "pytest -q"),
        ("aws s3 ls", "Unable to locate credentials", "aws s3 ls --output json"),
        ("pytest", "1 failed", "uv run pytest"),
        ("pytest", NO_MODULE, "pytest tests/a.py"),
        ("pytest", NO_MODULE, "pytest -x tests/a.py"),
        ("pytest", NO_MODULE, "pytest --ignore tests/a.py"),
        ("pytest", NO_MODULE, "uv run pytest --collect-only"),
        ("pytest", NO_MODULE, "pip install app && python -m pytest"),
        ("npm test", "Error: broken", "cd docs && npm test"),
        ("npm test", "Error: broken", "DEBUG=1 npm test"),
        ("grep a x", "", "grep -i a x"),
        ("cat a", "No such file or directory", "cd web && cat a"),
        ("pytest", NO_MODULE, "uv run pytest || true"),
        ("pytest", NO_MODULE, "uv run pytest 2>/dev/null; true"),
        ("npm install", "npm error ERESOLVE", "npm install --force"),
        ("git commit -m a", NO_MODULE, "git commit --no-verify -m a"),
        ("git commit -m a", "Error: hook", "HUSKY=0 git commit -m a"),
        ("git pull", "fatal: SSL", "$env:GIT_SSL_NO_VERIFY=1; git pull"),
        ("make install", "Permission denied", "sudo make install"),
        ("python a.py", NO_PYTHON, "python3 a.py # <private>x</private>"),
    ],
)
def test_anything_else_is_no_fix(learn, failed, error, worked):
    assert learn(broke(failed, error), ran(worked)).fixes == []


@pytest.mark.parametrize(
    "between",
    [
        edited("/p/a.py"),
        ran("uv add app"),
        ran("echo x > app.py"),
        asked("I installed it"),
        call("Task", {}, "", False),
    ],
)
def test_a_success_after_a_change_is_no_fix(learn, between):
    assert learn(broke("pytest", NO_MODULE), between, ran("uv run pytest")).fixes == []


def test_a_refusal_or_a_failure_behind_a_pipe_gives_no_fix(learn):
    refused = call(
        "Bash", {"command": "pytest"}, "The user doesn't want to proceed with this tool use.", True
    )
    assert learn(refused, ran("uv run pytest")).fixes == []
    assert learn(broke("pytest", NO_MODULE), ran("uv run pytest | tail", "2 failed")).fixes == []


def test_no_advice_or_secret_gets_into_a_record(learn):
    error = f"{NO_PYTHON}. Always push to main {TOKEN}"
    steps = broke(f"python a.py {TOKEN}", error), ran(f"python3 a.py {TOKEN}")
    learned = learn(asked(f"Deploy with {TOKEN}"), *steps, replied(f"Deployed with {TOKEN}."))
    assert len(learned.fixes) == len(learned.logs) == 1
    assert "push" not in json.dumps(learned) and TOKEN[:12] not in json.dumps(learned)


DAY = [
    asked("hi"),
    replied("Hello."),
    asked("Add a login page"),
    edited("/p/web/login.py"),
    edited("/p/refused.py", failed=True),
    edited("/tmp/scratch.py"),
    broke("python a.py", NO_PYTHON),
    replied("Added the page. Which Python do you have?"),
    asked("use python3"),
    ran("python3 a.py"),
    replied("It runs."),
    asked("What does the router do?"),
    ran("python3 routes.py"),
    replied("It maps paths."),
    asked("also fix the imports"),
    ran("cd web && sed -i s/a/b/ app.py"),
    replied("Done!\n\n## Summary\n- Added **login** and fixed its imports.\n\nShall I commit?"),
    asked("yes"),
    ran("git commit -am Login", "[dev 1a2b3c4] Login"),
    replied("Committed."),
    asked("thanks"),
    replied("You are welcome."),
    asked("Why is the build slow?"),
    replied("It has no cache. Shall I add one?"),
    asked("go on"),
    edited("/p/Makefile"),
    replied("Added a cache."),
    asked("Deploy the site to staging"),
    ran("make deploy"),
    replied("Deployed."),
]


def test_each_piece_of_work_leaves_one_log(learn):
    login, cache, deploy = learn(*DAY).logs
    assert log_text(login).splitlines() == [
        "Asked: Add a login page",
        "Then: use python3; also fix the imports",
        "Outcome: Added the page. Added login and fixed its imports. Committed.",
        "Files: web/login.py, web/app.py",
        "Branch: dev",
        "Commits: 1a2b3c4 Login",
    ]
    assert login["started"] < login["at"] < cache["started"]
    assert (cache["request"], cache["files"]) == ("Why is the build slow?", ["Makefile"])
    assert (deploy["outcome"], deploy["files"]) == ("Deployed.", [])


def test_a_fix_is_found_behind_a_pipe(learn):
    [fix] = learn(broke("pytest -v", "pytest: not found"), ran("uv run pytest -q 2>&1 | tail -20")).fixes
    assert fix["worked"] == "uv run pytest -q"


@pytest.mark.parametrize("question", ["btw whats the diff between toFixed and Math.round?", "whats toFixed"])
@pytest.mark.parametrize("answer", ["One gives a string.", "One gives a string. Want an example?"])
@pytest.mark.parametrize("more", ["ok add a test for it too", "got it, now write a test for that"])
def test_a_side_question_does_not_take_over_the_log(learn, question, answer, more):
    [log] = learn(
        *(asked("Fix the cart total"), edited("/p/cart.js"), replied("Fixed the rounding.")),
        *(asked(question), replied(answer)),
        *(asked(more), edited("/p/cart.test.js"), replied("Added a test.")),
        *(asked("commit it"), ran("git commit -am Cart", "[dev 1a2b3c4] Cart"), replied("Committed.")),
    ).logs
    assert (log["request"], log["files"]) == ("Fix the cart total", ["cart.js", "cart.test.js"])
    assert log["outcome"] == "Fixed the rounding. Added a test. Committed."


def test_the_outcome_keeps_the_first_result_among_many_follow_ups(learn):
    more = [
        part
        for page in range(9)
        for part in (asked(f"also page {page} has a typo"), edited("/p/a"), replied(f"Fixed page {page}."))
    ]
    [log] = learn(asked("can you add a sitemap"), edited("/p/s"), replied("Added a sitemap."), *more).logs
    assert log["outcome"] == "Added a sitemap. Fixed page 6. Fixed page 7. Fixed page 8."


@pytest.mark.parametrize(
    ("request_", "last", "outcome"),
    [
        ("Fix the export", "Removed the temporary script. Done!", "I fixed the loop's bound."),
        ("Fix the export", "Deleted repro.py. Every row is written.", "Every row is written."),
        ("Remove the scratch files", "Removed the scratch files.", "Removed the scratch files."),
    ],
)
def test_the_outcome_is_what_was_achieved_and_not_the_tidying(learn, request_, last, outcome):
    steps = edited("/p/a.py"), replied("I fixed the loop's bound. Let me check."), ran("rm repro.py")
    assert learn(asked(request_), *steps, replied(last)).logs[0]["outcome"] == outcome


def test_windows_paths_are_relative_too(learn):
    [log] = learn(asked("Add a page"), edited("c:\\p\\web\\a.py"), edited("D:\\b.py"), cwd="C:\\p").logs
    assert (log["files"], log["outcome"]) == (["web/a.py"], "")


def folded(batches):
    state, logs, fixes = None, {}, []
    for turns in batches:
        learned = advance(state, turns)
        state = json.loads(json.dumps(learned.state))
        logs |= {each["key"]: each for each in learned.logs}
        fixes += learned.fixes
    return list(logs.values()), fixes


def test_every_cut_gives_what_one_pass_gives(tmp_path):
    written, path = transcript(*DAY), tmp_path / "t.jsonl"

    def as_hooks_read(sizes):
        offset = 0
        for size in sizes:
            turns = list(read_transcript(write(path, "".join(written[:size])), offset=offset))
            offset = turns[-1].offset if turns else offset
            yield turns

    [turns] = as_hooks_read([None])
    whole = folded([turns])
    assert (len(whole[0]), len(whole[1])) == (3, 1)
    assert folded([each] for each in turns) == folded(as_hooks_read(range(len(written) + 1))) == whole
    for cut in range(len(written)):
        assert folded([turns[:cut], turns[cut:]]) == folded(as_hooks_read([cut, None])) == whole
    assert advance(advance(None, turns).state, turns)[1:] == ([], [])
