"""What a tool call did: the command that it ran or the files that it edited, and how that ended."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

# unchecked: it ended, and nothing says how. stopped: refused or interrupted. unknown: no end was seen.
Status = Literal["ok", "failed", "unchecked", "stopped", "unknown"]

_SHELLS = (
    r"(?:local_|run_)?(?:bash|shell|powershell|terminal)(?:_command|_cmd)?"
    r"|(?:exec|execute|run)_(?:command|bash)"
)
_EDITORS = r"(?:multi|notebook)?edit|write|(?:edit|write|create)_file|replace|str_replace\w*"
_PATCHED = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.{1,400})"
_STOPPED = (
    r"(?i)(?:exit code \d+\s+)?\W{0,2}(?:the user (?:doesn't want|rejected|denied)|request interrupted"
    r"|permission (?:to use|for this)|(?:\w+ ){0,2}(?:rejected|aborted|denied|cancelled) by (?:the )?user"
    r"|command timed out|pretooluse|claude requested permission|this command requires approval|aborted$)"
)
_HEADER = r"(?:(?:Chunk ID|Wall time): .*\n){0,2}"
_EXIT = rf"(?i){_HEADER}(?:exit code:?|process exited with code) (-?\d{{1,10}})\b"
_ERROR = (
    r"(?i)error|exception|fatal|fail|panic|not found|no such|no module|cannot |can't |could ?n[o']t|unable to"
    r"|denied|refused|unknown|unrecogni|illegal|invalid|unexpected|not recognized|err!|err_|missing|not set"
    r"|no (?:rule|targets|config)|requires|unsupported|not supported|bad (?:option|interpreter|substitution)"
    r"|not defined|does not (?:exist|contain)|not a valid|no match(?:ing| for)|no credentials|must specify"
)
_ALL_WELL = r"(?i)\b(?:0|no) (?:errors?|fail\w*)|(?:errors?|fail\w{0,20})[:=] ?0\b"
_COMMIT = r"(?m)^\[(detached HEAD|\S{1,200})(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.{0,500})"
_COMMITS = r"\bgit\b[^\n|;&]{0,300}\b(?:commit|cherry-pick|revert)\b"

_READ_CHARACTERS = 6_000  # at each end of an output
_ERROR_LINES, _LINE_CHARACTERS = 8, 300


class Commit(NamedTuple):
    branch: str
    hash: str
    subject: str


@dataclass(frozen=True, slots=True)
class Action:
    tool: str
    status: Status = "unknown"
    command: str = ""  # of a shell
    folder: str = ""  # where the call names one
    error: str = ""  # lines of a command's output that read as errors; a pipe hides them from `status`
    files: tuple[str, ...] = ()  # really edited, as the call names them
    commits: tuple[Commit, ...] = ()
    attempted: tuple[str, ...] = ()  # the files of an edit whose end was not seen
    todo: int | None = None  # the number that the host gave a new to-do


class Result(NamedTuple):
    call_id: str
    status: Status
    output: str


def result(call_id: str, output: str, status: Status = "unchecked") -> Result:
    """`status` is what the host says beside the output. Where it says nothing, the output's frame may."""
    if status == "unchecked":
        output, status = _unframed(output)
    if status in ("failed", "unchecked") and re.match(_STOPPED, output):
        status = "stopped"
    if len(output) > 2 * _READ_CHARACTERS:
        output = f"{output[:_READ_CHARACTERS]}\n{output[-_READ_CHARACTERS:]}"
    return Result(call_id, status, output)


def exit_status(code: object) -> Status:
    if not isinstance(code, int):
        return "unchecked"
    return "ok" if code == 0 else "stopped" if code in (124, 130, 137, 143) or code < 0 else "failed"


def _unframed(output: str) -> tuple[str, Status]:
    if found := re.match(_EXIT, output):
        return output[found.end() :], exit_status(int(found[1]))
    if re.match(f"{_HEADER}Process running", output):
        return "", "unknown"
    try:
        framed = json.loads(output) if output.startswith("{") and len(output) < 1_000_000 else {}
    except (ValueError, RecursionError):
        return output, "unchecked"
    about = framed["metadata"] if isinstance(framed.get("metadata"), dict) else framed
    codes = [about[name] for name in ("exit_code", "exitCode", "returncode") if name in about]
    streams = [framed[name] for name in ("output", "stdout", "stderr") if isinstance(framed.get(name), str)]
    return ("\n".join(streams), exit_status(codes[0])) if codes else (output, "unchecked")


def action(tool: str, given: Mapping[str, Any], ended: Result | None) -> Action:
    status, output = (ended.status, ended.output) if ended else ("unknown", "")
    command = _command(given) if re.fullmatch(_SHELLS, tool.lower()) else ""
    folder = _first(given, "workdir", "working_directory", "dir_path", "cwd").removeprefix("file://")
    if files := _edited(tool, given, command):
        if status == "unchecked":  # a report of success may go on to show the file
            lead = output.strip().partition("\n")[0][:_LINE_CHARACTERS]
            status = "failed" if re.search(_ERROR, re.sub(r"(?<!\S)\S*?[/\\.]\w\S*", "", lead)) else "ok"
        if status == "unknown":
            return Action(tool, status, folder=folder, attempted=files)
        return Action(tool, status, folder=folder, files=files if status == "ok" else ())
    if not command:
        created = re.match(r"Task #(\d{1,9}) created", output)
        return Action(tool, status, todo=int(created[1]) if created else None)
    if given.get("run_in_background"):
        return Action(tool, "unknown", command, folder)
    output = re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", output)
    made = re.findall(_COMMIT, output) if re.search(_COMMITS, command) else []
    commits = tuple(Commit(branch, short, subject.strip()) for branch, short, subject in made)
    return Action(tool, status, command, folder, _error(output), commits=commits)


def _first(given: Mapping[str, Any], *names: str) -> str:
    return next((given[name] for name in names if isinstance(given.get(name), str)), "")


def _command(given: Mapping[str, Any]) -> str:
    listed = given.get("command")
    if not isinstance(listed, list):
        return _first(given, "command", "cmd", "input")
    words = [each for each in listed if isinstance(each, str)]
    is_script = len(words) > 2 and words[-2].lower() in ("-c", "-lc", "-command", "/c")
    if is_script and re.search(r"(?i)(?:sh|powershell|cmd)(?:\.exe)?$", words[0]):
        return words[-1]
    return " ".join(f"'{each}'" if len(each.split()) != 1 else each for each in words)


def _edited(tool: str, given: Mapping[str, Any], command: str) -> tuple[str, ...]:
    if tool == "apply_patch" and isinstance(changes := given.get("changes"), dict):
        moved = [_first(each, "move_path") for each in changes.values() if isinstance(each, dict)]
        return tuple(filter(None, [*changes, *moved]))
    patch = command or _first(given, "input", "patch", "code")
    if not command and "apply_patch(" in patch and tool != "apply_patch":  # quoted in one of Codex's scripts
        patch = re.sub(r"\\n(?=[-+*@ ])", "\n", patch).replace("\\\\", "\\")
    elif tool != "apply_patch" and not re.search(r"(?m)(?:^|&& |; )apply_patch\b", command):
        patch = ""
    if "*** " in patch:
        return tuple(each.strip() for each in re.findall(_PATCHED, patch.replace("'*** ", "\n*** ")))
    is_edit = re.fullmatch(_EDITORS, tool.lower()) and given.get("command") != "view"
    path = _first(given, "file_path", "notebook_path", "path")
    return (path,) if is_edit and path else ()


def _error(output: str) -> str:
    lines = (each.strip()[:_LINE_CHARACTERS] for each in output.splitlines())
    found = list(dict.fromkeys(each for each in lines if re.search(_ERROR, re.sub(_ALL_WELL, "", each))))
    half = _ERROR_LINES // 2
    return "\n".join(found[:half] + found[half:][-half:])
