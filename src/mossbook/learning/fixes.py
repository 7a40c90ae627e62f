"""Fixes: a command failed, and a close variant of it worked with nothing changed in between.

A fix quotes the agent's commands. Its error is one of the phrases below, so an output cannot word it.
"""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple, TypedDict

from mossbook.core.ids import digest
from mossbook.learning.shell import Command, Step, parse, resolved, unquoted, within
from mossbook.text.display import one_line
from mossbook.text.secrets import has_private, redact
from mossbook.transcripts import Action

_FAILURES = 3  # that wait for a variant
_PATIENCE = 8  # commands
_KEPT_CHARACTERS = 2_000
_SHOWN_CHARACTERS = 140
_CHANGED_WORDS = 6


class Fix(TypedDict):
    key: str  # the same for the same fix, whatever the rest of the command was
    occurrence: str  # the same only when the same place in a conversation is read again
    text: str
    failed: str
    worked: str
    error: str
    at: str | None


class Failure(TypedDict):
    command: str
    folder: str
    error: str
    age: int


class _Error(NamedTuple):
    phrase: str
    cures: str  # the kinds of change that can be the reason why it went away
    pattern: str
    means: str = ""  # short flags, and parts of the names of flags and variables, that can cure it


_LAUNCH = "program wrapper variable"
_NO_PROGRAM = _Error(
    "command not found",
    f"{_LAUNCH} folder",
    r"command not found|: not found$|is not recognized as|python was not found|executable file not found"
    r"|unknown command: |bad interpreter|env: .{1,40}no such file",
    "path home",
)
_BAD_OPTION = _Error(
    "unknown option",
    "program wrapper flag",
    r"(?:unknown|unrecogni[sz]ed|illegal|invalid|unexpected|no such|bad) (?:option|argument|flag|switch)"
    r"|flag provided but not|parameter cannot be found|invalid command code",
)
_MANIFEST = (
    r"(?:cargo\.toml|package\.json|gemfile|mix\.(?:exs|project)|pubspec\.yaml|composer\.json|pom\.xml|go\.mod"
    r"|package\.swift|build\.(?:sbt|zig)|cmakelists\.txt|rakefile|justfile|gradle build|git repository)"
)
_ERRORS = (
    # Passing trouble goes away whatever is changed.
    _Error(
        "",
        "",
        r"econnreset|etimedout|eai_again|enotfound\b(?<![a-z]enotfound)|ebusy|connection (?:reset|timed out)"
        r"|socket hang up|temporar(?:y|ily) (?:fail|unavail)|service unavailable|bad gateway|gateway time"
        r"|internal server error|too many requests|rate.?limit(?:ed| exceeded)|network (?:error|is unreach)"
        r"|could not (?:resolve host|get lock)|\be(?:429|50[0234])\b",
    ),
    _NO_PROGRAM,
    _Error("externally managed environment", "program wrapper", "externally.managed.environment"),
    _Error(
        "module not found",
        f"{_LAUNCH} folder flag",
        r"no module named|importerror|cannot find (?:module|package)|module_not_found|cannot load such file"
        r"|classnotfound|could not find gem|gem::loaderror|unresolved import",
        "path home env lib import require loader rootdir project package node_options -cp -i",
    ),
    _BAD_OPTION,
    _Error(
        "no project in that folder",
        "folder flag",
        r"could not (?:find|read|locate) .{0,3}(?:cargo\.toml"
        r"|package\.json|gemfile)|enoent.{0,300}package\.json"
        r"|go\.mod file not found|main module|no makefile found|no rule to make target|missing script"
        r"|no pom in|no configuration file|no .?pyproject\.toml|find a pyproject|msb1003|no_pkg_manifest"
        rf"|\b(?:no|not a|(?:not|n't) (?:find|locate|contain)(?: an?)?) .?{_MANIFEST}",
        "-c -f -p -w file path prefix dir cwd project workspace config",
    ),
    _Error("conflicting dependencies", "program flag", "eresolve", "peer"),
    _Error("out of memory", "variable flag", r"out of memory|outofmemory", "opt mem max heap jobs -j xmx"),
    _Error(
        "encoding error",
        f"{_LAUNCH} flag",
        r"unicode(?:en|de)codeerror|illegal byte sequence",
        "utf encoding lang lc_",
    ),
    _Error(
        "syntax error",
        f"{_LAUNCH} flag",
        r"syntax ?error|bad substitution|unknown_file_extension",
        "experimental loader import require std path node_options",
    ),
    _Error(
        "wrong platform",
        "flag variable wrapper",
        r"no matching manifest|no match for platform|exec format error|incompatible architecture",
        "platform arch target",
    ),
    _Error(
        "no credentials",
        "flag variable wrapper",
        r"(?:no|locate|find|load|missing) (?:\w++ ){0,2}credentials"
        r"|nocredential|credentials (?:were )?not found",
        "profile credentials config context account",
    ),
    _Error(
        "unsupported version",
        f"{_LAUNCH} flag",
        r"unsupported ?(?:engine|class|protocol)|ossl_evp"
        r"|requires (?:a different )?(?:python|node|rustc|go|java|ruby|php|(?:\w++ )?sdk)"
        r"|version solving failed|engine .{1,20} is incompatible|your ruby version",
        "version home path toolchain python openssl node_options",
    ),
    _Error(
        "certificate not trusted",
        "variable flag",
        r"certificate.verify.failed|local issuer certificate|self.signed certificate|by unknown authority",
        "cert ca_bundle ca-bundle cainfo cafile",
    ),
    _Error(
        "a feature is not enabled",
        "flag variable",
        r"requires the features?|build constraints exclude",
        "features tags cgo goos goarch flags",
    ),
    _Error(
        "permission denied",
        "wrapper variable",
        r"permission denied|eacces|operation not permitted",
        "dir cache home prefix path host ssh",
    ),
    _Error("no such file", "program wrapper folder", r"no such file|can't open file|cannot find path"),
    _Error(
        "a variable is not set", "variable wrapper", r"keyerror|not set|environment variable|improperlyconf"
    ),
    _Error(
        "connection refused",
        "variable wrapper flag",
        r"connection refused|econnrefused|connection to .{1,80} was refused",
        "host port url uri addr dsn endpoint context kubeconfig",
    ),
    # A test may pass by chance the second time.
    _Error("", "", r"assert|\d (?:failed|failing)|^(?:--- )?fail\b|test result: failed|timed? ?out"),
)
_OTHER = _Error("error", "variable flag", "")

_ALTERNATIVES = (
    "python py pypy",
    "npm pnpm yarn bun",
    "node tsx ts-node bun deno nodejs",
    "sh bash zsh dash",
    "docker podman",
    "gradle gradlew",
    "mvn mvnw",
    "make gmake mingw32-make",
    "cc gcc clang",
    "c++ g++ clang++",
    "powershell pwsh",
    "conda mamba micromamba",
    "fd fdfind",
    "sed gsed",
    "grep ggrep",
    "terraform tofu",
)
_UNSAFE = (
    r"(?i)(?:^| )(?:sudo|doas|runas|-k|-f(?! \S*(?:\.ya?ml|\.xml|\.mk|file)\b)"
    r"|--?(?:force|insecure|unsafe|skip|ignore|allow|disable|danger|trust"
    r"|break-system|no-?(?:verify|check|gpg|sandbox|strict|audit|hooks|frozen|immutable|preserve|error|fail)"
    r"|pass-?with|exit-zero|transpile-only|auto-approve|accept-data|privileged|executionpolicy|erroraction"
    r"|d(?=\S*?skip)|strict-ssl|warn-only|keep-going)\S*"
    r"|(?=\S*?(?:sslverify|hookspath|gpgsign|safe\.directory))\S++"
    r"|(?=[$:\w]*?(?:skip|husky|no_?verify|insecure|unsafe"
    r"|reject_unauth|allow|disable|ignore|force|break_system"
    r"|httpsverify|sumdb|bypass|transpile_only))[$:\w]++=\S*+)(?= |$)"
)
# These choose what is run or shown, and cure nothing.
_BESIDE_THE_POINT = (
    r"-(?:[vqsxhnrtu]+|m|l)$|--?(?:verbose|quiet|silent|debug|help|version|dry-run|list|collect|tb|color"
    r"|no-color|deselect|exclude|filter|grep|only|run$|test|lf|last-failed|maxfail|update|fix|write|no-run)"
)
# These come and go between two tries, and are not compared.
_INCIDENTAL = (
    r"-[vqsx]{1,5}|-r[aA]|--(?:verbose|quiet|silent|exitfirst|no-header|no-colou?r|nocapture|bail"
    r"|(?:tb|colou?r|maxfail|durations|reporter|progress)(?:=\S*)?)"
)
_INTERPRETER = r"(?:ba|z)?sh|python[\d.]*|node|ruby|perl|php"
_LOGGING = r"(?i)debug|verbose|log|trace|color|unbuffered"
_LOOKING_TOOLS = (
    r"(?i)read\w*|view\w*|grep|glob|ls|list\w*|\w{0,100}search\w{0,100}"
    r"|webfetch|todo\w*|task(?:create|update|list|get)"
    r"|update_plan|mcp__mossbook__\w*|exec"  # Codex reports by itself each command that `exec` runs
)
_PERSON_ACTED = (
    r"(?i)\b(?:installed|fixed|started|restarted|created|added|changed|updated|edited|set up|logged)\b"
)


def after_prompt(failures: list[Failure], text: str) -> list[Failure]:
    """The failures that still wait, since the person may say that they removed the cause."""
    return [] if re.search(_PERSON_ACTED, text) else failures


def after_action(
    failures: list[Failure], action: Action, folder: str, root: str
) -> tuple[list[Failure], Fix | None]:
    """The failures that still wait, and any fix. The caller says where and when that occurred."""
    if not action.command:
        is_harmless = re.fullmatch(_LOOKING_TOOLS, action.tool)
        return failures if is_harmless else [], None
    if action.status in ("stopped", "unknown") or has_private(action.command):
        return [], None
    command = parse(action.command, folder)
    waiting: list[Failure] = [
        {**each, "age": each["age"] + 1} for each in failures if each["age"] < _PATIENCE
    ]
    only_reads = all(each.only_reads for each in command.steps)
    is_doubtful = action.status == "unchecked" or command.masks_status
    shows_error = bool(action.error) and is_doubtful and not only_reads
    if action.status == "failed" or (shows_error and _kind(action.error) is not _OTHER):
        if not only_reads and len(command.main) > 1:  # its first steps may have changed something
            waiting = []
        is_search = only_reads and _kind(action.error) not in (_NO_PROGRAM, _BAD_OPTION)
        if not is_search and len(action.command) <= _KEPT_CHARACTERS:
            error = redact(action.error)[0]
            waiting.append(Failure(command=redact(action.command)[0], folder=folder, error=error, age=0))
        return waiting[-_FAILURES:], None
    if not (shows_error or command.hides_failure) and waiting:
        command = parse(redact(action.command)[0], folder)
        if fix := next(filter(None, (_fix(each, command, root) for each in waiting)), None):
            return [], fix
    return waiting if only_reads else [], None


def _kind(error: str) -> _Error:
    return next((each for each in _ERRORS if re.search(each.pattern, error, re.I | re.M)), _OTHER)


def _fix(failure: Failure, command: Command, root: str) -> Fix | None:
    error = _kind(failure["error"])
    if re.search(r"(?i)\b(?:cd|set-location) ?:", failure["error"]):  # a wrong guess at a folder's name
        return None
    old, new = parse(failure["command"], failure["folder"]).main, command.main
    if len(old) > len(new) and error is _NO_PROGRAM:  # the rest may be run apart
        old = [each for each in old if _names(failure["error"], each.program)][: len(new)]
    if len(old) != len(new):
        return None
    pairs = [(one, other, _changes(one, other, failure, root)) for one, other in zip(old, new, strict=True)]
    if any(changes is None for _, _, changes in pairs):
        return None
    for one, other, changes in pairs:
        if changes and _explains(error, changes, one, failure):
            moved = within(root, other.folder) if "folder" in changes else None
            failed, worked = _shown(one, None), _shown(other, moved)
            where = " from the project's root" if moved == "." else ""
            text = f"`{failed}` failed ({error.phrase}); `{worked}` worked{where}."
            if error is _NO_PROGRAM and "program" in changes:
                changes.pop("folder", None)  # the agent had moved meanwhile
            key = "fix:" + digest(repr(sorted(changes.items())))
            return Fix(
                key=key, occurrence="", text=text, failed=failed, worked=worked, error=error.phrase, at=None
            )
    return None


def _names(error: str, name: str) -> bool:
    return re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", error) is not None


def _bears_on(error: str, name: str) -> bool:
    """Whether a flag or a variable has to do with the error."""
    means, bare, lower = _kind(error).means.split(), name.lstrip("-"), name.lower()
    is_named = len(bare) > 2 and (_names(error, name) or _names(error, bare))
    return is_named or any(each == lower if each[0] == "-" else each in lower for each in means)


def _explains(error: _Error, changes: dict[str, str], failed: Step, failure: Failure) -> bool:
    if error is _NO_PROGRAM and not _names(
        failure["error"], (failed.wrapper or failed.program).split(" ")[0]
    ):
        return not {"wrapper", "variable"}.isdisjoint(changes)  # what is missing is something that it runs
    flags = [each for each in changes.get("flag", "").split() if each.startswith("-")]
    if flags and error is not _BAD_OPTION and not any(_bears_on(failure["error"], each) for each in flags):
        return False
    return set(changes) <= {*error.cures.split(), "folder"} and not set(changes).isdisjoint(
        error.cures.split()
    )


def _changes(old: Step, new: Step, failure: Failure, root: str) -> dict[str, str] | None:
    """What differs, by kind, without the rest of the command. None if `new` is no close and safe variant."""
    if set(re.findall(_UNSAFE, _spelled(new))) - set(re.findall(_UNSAFE, _spelled(old))):
        return None
    changes, new = {}, _as_wrapped(old, new)
    before, after = _launcher(old), _launcher(new)
    if before[0] != after[0]:
        if not _are_alternatives(old, new):
            return None
        changes["program"] = f"{before[0]} > {after[0]}"
    if (old.activation, old.wrapper) != (new.activation, new.wrapper):
        around = [" ".join(filter(None, (each.activation, each.wrapper))) for each in (old, new)]
        around = [re.sub(r"^\. ", "source ", each).replace(f"{root}/", "") for each in around]
        if old.wrapper.endswith(" -m") and new.wrapper.endswith(" -m") and len(around[1].split()) == 2:
            changes["program"] = " > ".join(each.removesuffix(" -m") for each in around)
        else:
            changes["wrapper"] = re.sub(r"^(uv run|poetry run) python3? -m$", r"\1", around[1])
    names = [name for name, value in new.variables.items() if old.variables.get(name) != value]
    names = [name.removeprefix("$env:") for name in names if not re.search(_LOGGING, name)]
    if names := sorted(name for name in names if _bears_on(failure["error"], name)):
        changes["variable"] = " ".join(names)
    if old.folder != new.folder:
        folder = within(root, new.folder)
        if folder is None or "folder" not in _kind(failure["error"]).cures:
            return None
        changes["folder"] = f"{new.program} {folder}"
    error = failure["error"]
    flags = _flags(_compared(before[1:], error), _compared(after[1:], error), error)
    if flags:
        changes["flag"] = f"{new.program} {flags}"
    return None if flags is None else changes


def _as_wrapped(old: Step, new: Step) -> Step:
    """After `./deploy.sh`, `bash deploy.sh` is the same program in a wrapper."""
    words = [*new.wrapper.split(), *new.words]
    if len(words) < 2 or "/" not in old.words[0] or not re.fullmatch(_INTERPRETER, words[0]):
        return new
    is_same = resolved(old.folder, unquoted(old.words[0])) == resolved(new.folder, unquoted(words[1]))
    return replace(new, wrapper=words[0], words=[old.words[0], *words[2:]]) if is_same else new


def _compared(arguments: list[str], error: str) -> list[str]:
    """Without the flags that only say how much to print or when to stop, unless one of them was refused."""
    refusal = error if _kind(error) is _BAD_OPTION else ""
    kept = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        name = word.partition("=")[0]
        is_refused = _names(refusal, name) or _names(refusal, name.lstrip("-"))
        is_value = before in ("--tb", "--maxfail", "--durations", "--reporter", "--progress")
        if not is_value and not (re.fullmatch(_INCIDENTAL, word) and not (refusal and is_refused)):
            kept.append(word.removeprefix("./").removesuffix("/") or word)
    return kept


def _launcher(step: Step) -> list[str]:
    """The words, with the two spellings of a program that has become a subcommand made one word."""
    words = [unquoted(each) for each in step.words]
    if words[:2] == ["docker", "compose"]:
        return ["docker compose", *words[2:]]
    path = within(step.folder, resolved(step.folder, words[0])) if re.search(r"[/\\]", words[0]) else None
    return [f"./{path}" if path and "/" not in path else path or words[0], *words[1:]]


def _are_alternatives(old: Step, new: Step) -> bool:
    """A closed list, since any other name that is close is a typo."""
    names = {re.sub(r"-compose$|-?[\d.]{1,12}$", "", each.program) for each in (old, new)}
    if old.program == new.program and all(re.search(r"[/\\]", each.words[0]) for each in (old, new)):
        return "env" in new.words[0]  # otherwise a second guess at where a script is
    if re.search(r"(\d)\1$", old.program) and len(names) == 1:
        return False
    return len(names) == 1 or any(names <= set(group.split()) for group in _ALTERNATIVES)


def _flags(old: list[str], new: list[str], error: str) -> str | None:
    """The flags that went and came, or None if anything else differs."""
    if abs(len(old) - len(new)) > _CHANGED_WORDS:
        return None
    gone, come = [], []
    for tag, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "insert" and new[first:last] == [""] and old[start - 1 : start] == ["-i"]:
            come.append("-i ''")  # BSD's sed
        elif tag != "equal":
            went, came = _only_flags(old[start:end]), _only_flags(new[first:last])
            if went is None or came is None:
                return None
            gone += went
            come += came
    if any(not _names(error, each.lstrip("-")) and not _names(error, each) for each in gone):
        return None
    if gone and _kind(error) is not _BAD_OPTION:
        return None
    if any(SequenceMatcher(None, one, other).ratio() > 0.75 for one in gone for other in come):
        return None  # a typo
    if any(re.match(_BESIDE_THE_POINT, each) for each in come):
        return None
    return " ".join([*(f"without {each}" for each in sorted(gone)), *sorted(come)])


def _only_flags(words: list[str]) -> list[str] | None:
    """A word after a flag is taken for its value."""
    for before, word in zip(["", *words], words, strict=False):
        if not word.startswith("-") and (not before.startswith("-") or "=" in before or before == "--"):
            return None
    return [each.partition("=")[0] for each in words if each.startswith("-") and each != "--"]


def _spelled(step: Step) -> str:
    variables = [f"{name}={value}" + ";" * name.startswith("$") for name, value in step.variables.items()]
    activation = step.activation and f"{step.activation} &&"
    return " ".join(filter(None, [activation, *variables, step.wrapper, *step.words]))


def _shown(step: Step, folder: str | None) -> str:
    place = f'cd "{folder}" && ' if folder and " " in folder else f"cd {folder} && "
    line = (place if folder and folder != "." else "") + _spelled(step)
    return one_line(line.replace("`", "'"), _SHOWN_CHARACTERS)
