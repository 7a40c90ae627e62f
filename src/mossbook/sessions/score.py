"""The continuity score M(x): how much of its footing a session has kept."""

from collections.abc import Mapping
from dataclasses import dataclass

from mossbook.core.plain import Plain

WEIGHTS = {"continuity": 0.35, "retrieval": 0.25, "preservation": 0.25, "compression": 0.15}

_WEAK = 0.5
_BANDS = (  # each from its lower edge
    (0.7, "GOOD", "PROCEED", ""),
    (0.5, "ACCEPTABLE", "PROCEED_CAREFUL", "Check assumptions on the way."),
    (0.3, "PARTIAL", "VERIFY_CRITICAL", "Confirm the critical facts first."),
    (0.0, "DEGRADED", "REBUILD_CONTEXT", "Read the files and the saved state again."),
)


@dataclass(frozen=True, slots=True)
class Score(Plain):
    value: float
    status: str
    action: str
    factors: dict[str, float | None]  # None where there was nothing to measure, which counts as 1
    message: str


def assess(measured: Mapping[str, float | None]) -> Score:
    factors = {name: _clamped(measured.get(name)) for name in WEIGHTS}
    total = sum(WEIGHTS[name] * (1 if each is None else each) for name, each in factors.items())
    value = round(total, 9)  # so that a sum which is an edge on paper falls on it
    status, action, advice = next(band[1:] for band in _BANDS if value >= band[0])
    weak = [f"{name} {_figure(each)}" for name, each in factors.items() if each is not None and each < _WEAK]
    idle = [name for name, each in factors.items() if each is None]
    parts = [
        f"M(x) = {_figure(value)}: {status}, {action}.",
        advice,
        f"Low: {', '.join(weak)}." * bool(weak),
        f"Nothing to measure: {', '.join(idle)}." * bool(idle),
    ]
    return Score(value, status, action, factors, " ".join(filter(None, parts)))


def _clamped(factor: float | None) -> float | None:
    return None if factor is None else min(max(factor, 0.0), 1.0)


def _figure(value: float) -> str:
    """Rounded down, so that it never reads as an edge that it has not reached."""
    return f"{int(round(value * 100, 6)) / 100:.2f}"
