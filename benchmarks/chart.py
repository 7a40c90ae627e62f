"""Panels of the chart, as SVG. Each is WIDTH by HEIGHT, and takes its colours from the page's classes."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape

Series = Mapping[str, Sequence[float | None]]  # a name, and a value for each label

WIDTH, HEIGHT = 800, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, WIDTH - 24, 72, HEIGHT - 40
_OWN_COLOURS = {"Mossbook": "#2e9e5b", "mem0": "#d9822b"}
_OTHER_COLOURS = ("#5b8fd9", "#9a9a9a", "#b070c8")

# The picture brings its own background, so it stays readable where the page's theme is not the system's.
STYLE = """<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 } .value { font-size: 11px }
.ground { fill: #ffffff } .grid { stroke: #d8dee4 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .ground { fill: #0d1117 } .grid { stroke: #30363d }
}
</style>"""


def bars(title: str, labels: Sequence[str], series: Series) -> str:
    """Grouped bars on a scale from 0 to 1."""

    def height(value: float) -> float:
        return _BOTTOM - value * (_BOTTOM - _TOP)

    parts = _frame(title, labels, series, (0, 0.25, 0.5, 0.75, 1), height)
    width = min(40, (_RIGHT - _LEFT) / len(labels) * 0.84 / len(series))
    for order, (name, colour) in enumerate(_colours(series).items()):
        for index, value in enumerate(series[name]):
            if value is not None:
                x, y = _centre(index, labels) + (order - len(series) / 2) * width, height(value)
                size = f'width="{width - 2:.1f}" height="{_BOTTOM - y:.1f}"'
                parts.append(f'<rect x="{x + 1:.1f}" y="{y:.1f}" {size} fill="{colour}"/>')
                parts.append(_text(x + width / 2, y - 4, f"{value:.2f}", kind="value"))
    return "\n".join(parts)


def lines(title: str, labels: Sequence[str], series: Series) -> str:
    """Lines on a logarithmic scale."""
    logs = [math.log10(value) for values in series.values() for value in values if value]
    low, high = math.floor(min(logs)), math.floor(max(logs)) + 1

    def height(value: float) -> float:
        return _BOTTOM - (math.log10(value) - low) / (high - low) * (_BOTTOM - _TOP)

    parts = _frame(title, labels, series, [10.0**power for power in range(low, high + 1)], height)
    for name, colour in _colours(series).items():
        points = []
        for index, value in enumerate(series[name]):
            if value:
                x, y = _centre(index, labels), height(value)
                lowest = value == min(each[index] or math.inf for each in series.values())
                points.append(f"{x:.1f},{y:.1f}")
                parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5" fill="{colour}"/>')
                parts.append(_text(x, y + (18 if lowest else -9), f"{value:,.1f}", kind="value"))
        parts.append(
            f'<polyline points="{" ".join(points)}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
    return "\n".join(parts)


def _frame(
    title: str,
    labels: Sequence[str],
    series: Series,
    ticks: Iterable[float],
    height: Callable[[float], float],
) -> list[str]:
    parts = [_text(24, 28, title, anchor="start", kind="title")]
    x = 24
    for name, colour in _colours(series).items():
        parts.append(f'<rect x="{x}" y="41" width="12" height="12" fill="{colour}"/>')
        parts.append(_text(x + 17, 52, name, anchor="start"))
        x += 45 + 7 * len(name)
    for tick in ticks:
        y = height(tick)
        parts.append(f'<line class="grid" x1="{_LEFT}" x2="{_RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>')
        parts.append(_text(_LEFT - 8, y + 4, f"{tick:,g}", anchor="end"))
    return parts + [_text(_centre(index, labels), _BOTTOM + 22, label) for index, label in enumerate(labels)]


def _colours(series: Series) -> dict[str, str]:
    """Series without a value are left out."""
    others = iter(_OTHER_COLOURS)
    drawn = [name for name, values in series.items() if any(value is not None for value in values)]
    return {name: _OWN_COLOURS.get(name) or next(others) for name in drawn}


def _centre(index: int, labels: Sequence[str]) -> float:
    return _LEFT + (index + 0.5) * (_RIGHT - _LEFT) / len(labels)


def _text(x: float, y: float, words: str, *, anchor: str = "middle", kind: str = "label") -> str:
    return f'<text class="{kind}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'
