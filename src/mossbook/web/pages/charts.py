"""The geometry of the growth chart, in percentages. The template draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    at: datetime
    value: int


@dataclass(frozen=True, slots=True)
class Line:
    points: list[Point]
    ticks: list[tuple[float, int]]  # the height of each rule, and its value


def line(series: Sequence[tuple[datetime, int]]) -> Line:
    """Evenly spaced values, on an axis from zero to a round number."""
    step = _round_step(max(value for _, value in series) / 4)
    top = step * max(1, math.ceil(max(value for _, value in series) / step))

    def height(value: int) -> float:
        return round(100 * (1 - value / top), 1)

    points = [
        Point(round(100 * index / (len(series) - 1), 1), height(value), at, value)
        for index, (at, value) in enumerate(series)
    ]
    return Line(points, [(height(value), value) for value in range(0, top + 1, step)])


def _round_step(least: float) -> int:
    magnitude = 10 ** max(0, math.floor(math.log10(max(least, 1))))
    return int(next(each * magnitude for each in (1, 2, 5, 10) if each * magnitude >= least))
