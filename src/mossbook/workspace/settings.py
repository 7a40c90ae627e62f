"""Settings: arguments, then `MOSSBOOK_*` variables, then one TOML file, then the defaults."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from platformdirs import user_config_path, user_data_path

from mossbook.core.errors import InvalidInput, shown, unknown
from mossbook.core.files import read_text
from mossbook.text import values

RANKINGS = ("hybrid", "classic")

_FILE_BYTES = 1_000_000
_URL = re.compile(r"https?://[^\s\"'<>()]+", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """`docs/settings.md` describes each key. A value is checked according to its default's type."""

    store: str = field(default="", repr=False)  # a URL may hold a password
    space: str = ""
    base_url: str = "http://localhost:8010"
    ranking: str = "hybrid"
    model: str = "default"
    model_url: str = ""
    model_key_env: str = ""
    reranker: str = ""
    judge: str = "default"
    offline: bool = False
    lock_timeout: float = 20.0
    state_folder: str = ""
    capture: bool = False
    prompt_seconds: float = 1.0
    agent_plans: str = "review"
    stale_days: int = 90
    serve_pages: bool = True
    principal: str = "local"
    requests_per_minute: int = 6_000


_DEFAULTS = {each.name: each.default for each in fields(Settings)}
_CHOICES = {"ranking": RANKINGS, "agent_plans": ("review", "apply")}


def settings_path() -> Path:
    named = os.environ.get("MOSSBOOK_CONFIG")
    return (
        Path(named).expanduser() if named else user_config_path("mossbook", appauthor=False) / "settings.toml"
    )


def load_settings(overrides: Mapping[str, Any] | None = None) -> Settings:
    from_environment = {key: os.environ.get(f"MOSSBOOK_{key.upper()}") or None for key in _DEFAULTS}
    data_folder = user_data_path("mossbook", appauthor=False)
    return Settings(
        **{
            "store": str(data_folder / "memory.db"),
            "state_folder": str(data_folder / "state"),
            **settings_in(settings_path()),
            **checked_settings(from_environment, "a MOSSBOOK_ variable"),
            **checked_settings(overrides or {}, "the arguments"),
        }
    )


def settings_in(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        table = tomllib.loads(re.sub(r"\r\n?", "\n", read_text(path, limit=_FILE_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(
            f"{path} is not valid TOML: {error}. Put text in quotes, and Windows paths in single quotes."
        ) from None
    found = checked_settings({key: value for key, value in table.items() if value != ""}, str(path))
    if "store" in found and "://" not in found["store"]:
        found["store"] = str(path.parent / Path(found["store"]).expanduser())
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
    if key.endswith("_url") and checked and not _URL.fullmatch(checked):
        raise InvalidInput(f"{key} must be an http:// or https:// address, not {shown(checked)}.")
    return checked.rstrip("/") if key.endswith("_url") else checked
