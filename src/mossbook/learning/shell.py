"""A command line of a POSIX shell or PowerShell, taken apart far enough to compare it with another."""

import posixpath
import re
from dataclasses import dataclass, field

COMMAND_CHARACTERS = 20_000  # a longer command is not taken apart

_HEREDOC = r"""(?s)<<-?\s*(['"]?)(\w++)\1([^\n]{0,500}+)\n(.*?)(?:\n[^\S\n]*+\2(?=\n|\Z)|\Z)"""
_WORD_OR_SIGN = (
    r"""(?s)\#[^\n]*|&&|\|\||\d?>&\d|[&*\d]?>>?|\|&?|[;\n&()]"""
    r"""|(?>"(?>\\.|[^"\\])*+"|'[^']*+'|\$\([^()]*+\)|\\.|[^\s;&|>()])++"""
)
_VARIABLE = r"(?is)((?:\$env:)?[a-z_]\w*)=(.*)"
_WRAPPER = (
    r"(?:(?:uv|poetry|pipenv|pdm|hatch|rye|pixi|pipx|conda|mamba|rustup) run"
    r"(?: (?:-n|--with|--extra|--group) \S+)*"
    r"|(?:bundle|npm|pnpm|yarn|mise|asdf|rbenv|pyenv|composer|stack|cabal|opam) exec(?: --)?"
    r"|(?:pnpm|yarn) dlx|(?:pnpm|yarn|bun)(?= (?:jest|vitest|tsc|tsx"
    r"|eslint|prettier|playwright|prisma|vite) )"
    r"|fvm(?= (?:flutter|dart) )|corepack(?= (?:pnpm|yarn) )|(?:volta|devbox|dotenv|doppler|op) run(?: --)?"
    r"|(?:nvm|fnm|ddev) exec|(?:direnv|aws-vault) exec \S+(?: --)?|rvm \S+ do|arch -(?:x86_64|arm64)|winpty"
    r"|npx(?: -y| --yes)?|bunx|uvx|uv(?= pip )|xvfb-run(?: -a)?|xcrun|wsl|nix develop (?:-c|--command)"
    r"|docker[ -]compose (?:exec(?: -T)?|run(?: --rm)?) \S+|docker exec \S+"
    r"|(?:\S*[/\\])?(?:python[\d.]*|py)(?:\.exe)? -m"
    r"|(?:ba|z)?sh(?= \S+\.sh )|(?:python[\d.]*|node|ruby)(?= \./))"
    r" (?=[^-\s])"
)
_READERS = """
ls dir cat head tail less grep egrep rg ag find fd which where whereis type command echo printf pwd wc file
stat tree sed awk sort uniq cut tr diff test [ true printenv uname whoami date du df ps jq nl realpath
get-childitem get-content get-command get-location select-string select-object test-path write-host
write-output out-string
"""
_QUERIES = r"git (?:status|log|diff|show|rev-parse|ls-files|grep|blame|branch$)|\S+ (?:list|ls|freeze|show)\b"
_VIEWERS = ("head", "tail", "tee", "cat", "select-object", "out-string")


@dataclass(slots=True)
class Step:
    """One program of a command line, with what earlier steps set up for it."""

    words: list[str]  # the program and its arguments, with their quotes
    folder: str
    variables: dict[str, str] = field(default_factory=dict)
    activation: str = ""  # such as `source .venv/bin/activate`
    wrapper: str = ""  # such as `uv run`
    writes: list[str] = field(default_factory=list)  # where its output is sent
    is_piped: bool = False  # it reads the output of the step before

    @property
    def program(self) -> str:
        name = re.split(r"[/\\]", unquoted(self.words[0]))[-1].lower()
        return re.sub(r"\.(?:exe|cmd|bat)$", "", name)

    @property
    def only_reads(self) -> bool:
        arguments = self.words[1:]
        if self.writes or self.edits_in_place or {"-delete", "-exec"}.intersection(arguments):
            return False
        is_probe = arguments[-1:] in (["--version"], ["-V"], ["--help"], ["version"])
        is_probe |= arguments == ["-v"] and "test" not in self.program  # to a test runner it means verbose
        return is_probe or self.program in _READERS.split() or bool(re.match(_QUERIES, " ".join(self.words)))

    @property
    def edits_in_place(self) -> bool:
        return self.program in ("sed", "gsed") and any(
            re.match(r"-\w?i|--in-place", each) for each in self.words
        )


@dataclass(slots=True)
class Command:
    steps: list[Step]
    masks_status: bool  # its exit code may be that of a later step
    hides_failure: bool  # and its output may not tell either

    @property
    def main(self) -> list[Step]:
        """Without what only shows or filters."""
        first = [
            each for each in self.steps if not (each.is_piped and (each.only_reads or each.program == "tee"))
        ]
        return [each for each in first if not each.only_reads] or first


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word


def resolved(folder: str, path: str) -> str:
    """With forward slashes, since a transcript may come from another system."""
    path = re.sub(r"^[a-z]:", lambda drive: drive[0].upper(), path.replace("\\", "/"))
    return posixpath.normpath(path if re.match(r"[A-Z]:|[~$]", path) else posixpath.join(folder, path))


def within(root: str, path: str) -> str | None:
    """A resolved path as seen from the root, or None for one outside it."""
    if root == ".":
        return None if re.match(r"[A-Z]:|[~$/]|\.\.(?:/|$)", path) else path
    prefix = root.rstrip("/") + "/"
    return "." if path == root else path.removeprefix(prefix) if path.startswith(prefix) else None


def parse(text: str, folder: str) -> Command:
    if len(text) > COMMAND_CHARACTERS:
        return Command([Step(["…"], folder)], masks_status=True, hides_failure=True)
    text = re.sub(_HEREDOC, r"<<\2\3", re.sub(r"[\\`]\r?\n", " ", text))
    text = re.sub(r"(?i)\$env:(\w+) *= *", r"$env:\1=", text)
    pieces = [each for each in re.findall(_WORD_OR_SIGN, text.strip().rstrip(";")) if each[0] not in "#()"]
    setting, steps = Step([], folder), []
    words: list[str] = []
    before, masks, hides = "", False, False
    for piece in [*pieces, ""]:
        if piece not in ("&&", "||", "|", "|&", ";", "\n", "&", ""):
            words.append(piece)
        elif words:  # which passes over PowerShell's call operator
            if step := _step(words, setting):
                step.is_piped = before.startswith("|") and before != "||"
                masks |= piece not in ("&&", "")
                hides |= piece in ("||", "&") or (step.is_piped and step.program not in _VIEWERS)
                steps.append(step)
            words, before = [], piece
    is_silenced = re.search(r"(?i)> ?(?:/dev/null|\$null|nul\b)|SilentlyContinue", text)
    return Command(steps, masks, hides or (masks and bool(is_silenced)))


def _step(pieces: list[str], setting: Step) -> Step | None:
    """None for a step that only sets up the next ones, which is noted in `setting`."""
    words, writes = _without_redirections(pieces)
    variables = {}
    while words:
        if found := re.fullmatch(_VARIABLE, words[0]):
            variables[found[1]] = found[2]
        elif words[0] == "timeout" and words[2:] and words[1][0].isdigit():
            del words[0]
        elif words[0] not in ("export", "env", "time", "set"):
            break
        del words[0]
    line = " ".join(words)
    if not words or words[0].startswith("-"):
        setting.variables |= variables
    elif words[0].lower() in ("cd", "pushd", "set-location", "push-location"):
        setting.folder = resolved(setting.folder, unquoted(words[-1]) if words[1:] else "~")
    elif re.match(
        r"(?i)(?:source|\.) \S|(?:conda|mamba) activate|nvm use|\S*activate(?:\.ps1|\.bat)?$", line
    ):
        setting.activation = line
    else:
        wrapper = re.match(f"(?:{_WRAPPER})*", line + " ")
        around = wrapper[0].split() if wrapper and len(wrapper[0].split()) < len(words) else []
        given = setting.variables | variables
        return Step(words[len(around) :], setting.folder, given, setting.activation, " ".join(around), writes)
    return None


def _without_redirections(pieces: list[str]) -> tuple[list[str], list[str]]:
    words, writes, rest = [], [], iter(pieces)
    for piece in rest:
        if re.fullmatch(r"[&*\d]?>>?", piece):
            target = unquoted(next(rest, ""))
            writes += [] if target.lower() in ("", "/dev/null", "$null", "nul") else [target]
        elif not re.fullmatch(r"\d?>&\d", piece):
            words.append(piece)
    return words, writes
