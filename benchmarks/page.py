"""Writes one section's results into the page and the chart, and leaves the rest as it is."""

import os
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import chart
from benchmarks.errors import BenchmarkError
from benchmarks.results import Result


def publish(docs: Path, name: str, result: Result, *, options: str, order: Sequence[str]) -> None:
    docs.mkdir(parents=True, exist_ok=True)
    page = docs / "benchmarks.md"
    text = _replaced(_read(page), name, result.markdown())
    run = f"Measured on {datetime.now(UTC):%Y-%m-%d} with {options} ({hardware()})"
    _write(page, _replaced(text, "runs", _with_run(_between(text, "runs"), name, run, order)))
    if result.panel:
        picture = docs / "benchmarks.svg"
        panels = {each: _between(_read(picture), each) for each in order} | {name: result.panel}
        _write(picture, _stacked({each: panel for each, panel in panels.items() if panel}))


def _with_run(listed: str, name: str, run: str, order: Sequence[str]) -> str:
    """A line for each run, with the sections that still have its figures."""
    lines = (line.removeprefix("- ").removesuffix(".").rpartition(": ") for line in listed.splitlines())
    made_by = {each: earlier for earlier, _, names in lines for each in names.split(", ")} | {name: run}
    sections: dict[str, list[str]] = {}
    for each in filter(made_by.__contains__, order):
        sections.setdefault(made_by[each], []).append(each)
    return "\n".join(f"- {each}: {', '.join(names)}." for each, names in sections.items())


def hardware() -> str:
    lines = _read(Path("/proc/cpuinfo")).splitlines()
    named = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    parts = [named[0] if named else platform.processor() or platform.machine(), f"{os.cpu_count()} cores"]
    if hasattr(os, "sysconf"):
        parts.append(f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB")
    return ", ".join([*parts, platform.system(), f"Python {platform.python_version()}"])


def _markers(name: str) -> tuple[str, str]:
    return f"<!-- begin {name} -->", f"<!-- end {name} -->"


def _between(text: str, name: str) -> str:
    begin, end = _markers(name)
    return text.partition(begin)[2].partition(end)[0].strip()


def _replaced(text: str, name: str, content: str) -> str:
    """A section that the page does not know yet goes at its end."""
    begin, end = _markers(name)
    if begin not in text and end not in text:
        text += f"\n## {name.capitalize()}\n\n{begin}\n{end}\n"
    before, _, rest = text.partition(begin)
    if text.count(begin) != 1 or text.count(end) != 1 or end not in rest:
        raise BenchmarkError(f"The page needs one {begin} followed by one {end}. Mend its markers.")
    return f"{before}{begin}\n\n{content}\n\n{end}{rest.partition(end)[2]}"


def _stacked(panels: dict[str, str]) -> str:
    width, height = chart.WIDTH, chart.HEIGHT * len(panels)
    size = f'width="{width}" height="{height}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}" role="img">',
        "<title>Mossbook's benchmark results</title>",
        chart.STYLE,
        f'<rect class="ground" {size} rx="8"/>',
    ]
    for index, (name, panel) in enumerate(panels.items()):
        begin, end = _markers(name)
        parts += [f'<g transform="translate(0 {index * chart.HEIGHT})">', begin, panel, end, "</g>"]
    return "\n".join([*parts, "</svg>", ""])


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.exists() else ""


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")
