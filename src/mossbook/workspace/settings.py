"""Settings: arguments, then `MOSSBOOK_*` variables, then one TOML file, then the defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from mossbook.core import surroundings
from mossbook.core.clock import time_zone
from mossbook.core.errors import InvalidInput, shown, unknown
from mossbook.core.files import read_text
from mossbook.text import values

RANKINGS = ("hybrid", "classic")

_FILE_BYTES = 100_000
_DOTS_IN_A_LINE = 200  # a dotted key takes its square in time and memory
_URL = re.compile(r"https?://[^\s\"'<>()]+", re.IGNORECASE)
_SERVER = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?(?:/[\w./~-]*)?", re.IGNORECASE)
_TOKEN = re.compile(r"mb[ko]_[a-z0-9]{1,100}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """`docs/settings.md` describes each key. A value is checked according to its default's type."""

    store: str = field(default="", repr=False)  # a URL may hold a password
    space: str = ""
    base_url: str = "http://localhost:8010"
    timezone: str = ""
    ranking: str = "hybrid"
    model: str = "default"
    model_url: str = ""
    model_key_env: str = ""
    reranker: str = ""
    judge: str = "default"
    llm: str = ""
    llm_url: str = field(default="", repr=False)
    llm_key_env: str = ""
    llm_command: str = field(default="", repr=False)
    offline: bool = False
    lock_timeout: float = 20.0
    backups: int = 3
    sync_folder: str = ""
    sync_exclude: str = ""
    state_folder: str = ""
    capture: bool = False
    learn: bool = True
    prompt_seconds: float = 1.0
    agent_plans: str = "review"
    stale_days: int = 90
    serve_pages: bool = True
    principal: str = "local"
    requests_per_minute: int = 6_000
    server: str = ""
    token: str = field(default="", repr=False)
    allow_http: bool = False


_DEFAULTS = {each.name: each.default for each in fields(Settings)}
_CHOICES = {"ranking": RANKINGS, "agent_plans": ("review", "apply")}


def settings_path() -> Path:
    named = surroundings.variables().get("MOSSBOOK_CONFIG")
    if named:
        path = Path(named).expanduser()
        if not path.is_absolute():
            surroundings.require_own_folder()
        return path
    surroundings.require_own("XDG_CONFIG_HOME")
    from platformdirs import user_config_path  # slow to import, and a hook is given its paths

    return user_config_path("mossbook", appauthor=False) / "settings.toml"


def data_folder() -> Path:
    surroundings.require_own("XDG_DATA_HOME")
    from platformdirs import user_data_path

    return user_data_path("mossbook", appauthor=False)


def load_settings(overrides: Mapping[str, Any] | None = None) -> Settings:
    """For work on a store. A member of a team must not be given one that nobody else reads."""
    settings = load_any_settings(overrides)
    if settings.server:
        raise needs_a_store(settings)
    return settings


def needs_a_store(settings: Settings) -> InvalidInput:
    return InvalidInput(
        f"This machine's memory is on the server {settings.server}, and this needs a store. From here you "
        "can remember, recall, get context, show, list, edit, archive, pin and undo. For the rest, use an "
        "agent or that server's pages, or name a store with --store (`store=` in Python)."
    )


def load_any_settings(overrides: Mapping[str, Any] | None = None) -> Settings:
    """For what can also work through a team's server, which it must do if `server` is set."""
    given = surroundings.variables()
    from_environment = {key: given.get(f"MOSSBOOK_{key.upper()}") or None for key in _DEFAULTS}
    chosen: dict[str, Any] = {}
    saved = settings_in(settings_path())
    variables = checked_settings(from_environment, "a MOSSBOOK_ variable")
    arguments = checked_settings(overrides or {}, "the arguments")
    if saved.get("server") not in (None, (saved | variables | arguments).get("server")):
        saved |= {"token": "", "allow_http": False}  # those were given for another server
    for layer in (saved, variables, arguments):
        chosen |= {"server": "", **layer} if "store" in layer else layer
    for key, name in (("store", "memory.db"), ("state_folder", "state")):
        if key not in chosen:
            chosen[key] = str(data_folder() / name)
    chosen.setdefault("learn", not chosen.get("server"))  # there, others would read a member's words
    return Settings(**chosen)


def settings_in(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    import tomllib

    text = re.sub(r"\r\n?", "\n", read_text(path, limit=_FILE_BYTES))
    if any(line.count(".") > _DOTS_IN_A_LINE for line in text.split("\n")):
        raise InvalidInput(f"{path} has a line with over {_DOTS_IN_A_LINE} dots. Shorten or remove it.")
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(
            f"{path} is not valid TOML: {error}. Put text in quotes, and Windows paths in single quotes."
        ) from None
    found = checked_settings({key: value for key, value in table.items() if value != ""}, str(path))
    if "store" in found and "://" not in found["store"]:
        found["store"] = str(path.parent / Path(found["store"]).expanduser())
    if "sync_folder" in found and not found["sync_folder"].startswith("~"):
        found["sync_folder"] = str(path.parent / found["sync_folder"])
    return found


def checked_settings(given: Mapping[str, Any], source: str) -> dict[str, Any]:
    try:
        named = {key.lower().replace("-", "_"): value for key, value in given.items() if value is not None}
        return {key: _value(key, value) for key, value in named.items()}
    except InvalidInput as error:
        raise InvalidInput(f"In {source}: {error}") from None


def _value(key: str, value: object) -> Any:
    if key not in _DEFAULTS:
        raise unknown("setting", key, _DEFAULTS)
    if key in ("server", "token"):
        return _server(value) if key == "server" else _token(value)
    if key == "llm_command" and not isinstance(value, str):  # not quoted, since it may hold a key
        raise InvalidInput('llm_command must be one line of text, such as "claude -p".')
    if key in _CHOICES:
        return values.choice(value, key, _CHOICES[key])
    if isinstance(_DEFAULTS[key], bool):
        return values.flag(value, key)
    if isinstance(_DEFAULTS[key], int | float):
        check = values.whole if isinstance(_DEFAULTS[key], int) else values.number
        return check(value, key, 0, 1_000_000)
    checked = (
        values.filled(value, key).strip() if key in ("store", "model") else values.text(value, key).strip()
    )
    if key == "timezone":
        time_zone(checked)
    if key.endswith("_url") and checked and not _URL.fullmatch(checked):
        quoted = "" if key == "llm_url" else f", not {shown(checked)}"  # it may hold a key
        raise InvalidInput(f"{key} must be an http:// or https:// address{quoted}.")
    return checked.rstrip("/") if key.endswith("_url") else checked


def _server(value: object) -> str:
    """The address is written to hosts' files, so it may hold nothing secret, and is never quoted."""
    address = values.text(value, "server").strip().rstrip("/").removesuffix("/mcp")
    if not _SERVER.fullmatch(address):
        raise InvalidInput(
            "server must be an address such as https://memory.example.com, with no password or query."
        )
    return address


def _token(value: object) -> str:
    if not isinstance(value, str) or not _TOKEN.fullmatch(value.strip()):
        raise InvalidInput("token is not a token. Give the one line that `mossbook token create` printed.")
    return value.strip()
