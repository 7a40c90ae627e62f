"""`python -m benchmarks --data PATH`"""

import tempfile
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import click

from benchmarks.bench import SYNTHETIC_FROM, Bench, without_personal_settings
from benchmarks.page import publish
from benchmarks.sections import SECTIONS
from benchmarks.timing import warms_up
from mossbook.core.errors import MossbookError, unknown

DOCS = Path(__file__).resolve().parent.parent / "docs"
SIZES = (10_000, 100_000, 1_000_000)
QUICK_SIZES = (500,)
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


def _sections(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    names = [name.strip() for name in text.split(",")] if text else SECTIONS
    for name in names:
        if name not in SECTIONS:
            raise click.BadParameter(str(unknown("section", name, SECTIONS)))
    return [name for name in SECTIONS if name in names]


def _sizes(_context: click.Context, _option: click.Parameter, text: str | None) -> list[int]:
    allowed = click.IntRange(100, 10_000_000)
    return sorted({allowed(click.INT(each)) for each in text.split(",")}) if text else []


def _package(_context: click.Context, _option: click.Parameter, folder: Path | None) -> Path | None:
    for each in (folder / "src", folder) if folder else ():
        if (each / "mossbook" / "__init__.py").exists():
            return each
    if folder:
        raise click.BadParameter(f"{folder} holds neither mossbook nor src/mossbook.")
    return None


@click.command()
@click.option("--data", type=_FOLDER, required=True, help="The folder that holds recall/*.jsonl.")
@click.option("--only", callback=_sections, metavar="SECTION,...", help=f"Some of: {', '.join(SECTIONS)}.")
@click.option("--work", type=_FOLDER, help="Where filled stores and the peer are kept between runs.")
@click.option("--sizes", callback=_sizes, metavar="N,...", help="Store sizes [10000,100000,1000000].")
@click.option("--k", type=click.IntRange(1, 100), help="One k for every suite, in place of its own.")
@click.option("--reranker", is_flag=True, help="Also measure quality with the reranker (slow).")
@click.option(
    "--earlier", type=_FOLDER, callback=_package, help="A release's checkout, to compare servers with."
)
@click.option("--quick", is_flag=True, help="A small trial. It writes no page unless --docs is given.")
@click.option("--docs", type=_FOLDER, help="Where benchmarks.md and benchmarks.svg are [docs].")
def main(
    data: Path,
    only: list[str],
    work: Path | None,
    sizes: list[int],
    k: int | None,
    reranker: bool,
    earlier: Path | None,
    quick: bool,
    docs: Path | None,
) -> None:
    """Measure Mossbook, print the tables and write them into the docs."""
    given = {
        f"--sizes {','.join(map(str, sizes))}": sizes,
        f"--k {k}": k,
        "--reranker": reranker,
        "--earlier": earlier,
        "--quick": quick,
    }
    options = " ".join(f"`{flag}`" for flag, value in given.items() if value) or "the default options"
    warms_up.set(not quick)
    docs = docs or (None if quick else DOCS)
    if work:
        work.mkdir(parents=True, exist_ok=True)
    # Scratch stores go on the same disk as the kept ones, since writes are timed on them.
    with tempfile.TemporaryDirectory(dir=work) as scratch, without_personal_settings(Path(scratch)):
        bench = Bench(
            data=data,
            work=work or Path(scratch),
            scratch=Path(scratch),
            sizes=sizes or (QUICK_SIZES if quick else SIZES),
            k=k,
            quick=quick,
            reranker=reranker,
            earlier=earlier,
        )
        largest = max(bench.sizes)
        try:
            with bench.filling(largest) if "speed" in only and largest >= SYNTHETIC_FROM else nullcontext():
                _run(bench, only, docs, options)
        except MossbookError as error:
            raise click.ClickException(str(error)) from error


def _run(bench: Bench, names: list[str], docs: Path | None, options: str) -> None:
    for name in names:
        result = import_module(f"benchmarks.sections.{name}").run(bench)
        click.echo(f"\n## {name}\n\n{result.markdown()}\n".encode())
        if docs:
            publish(docs, name, result, options=options, order=SECTIONS)
    bench.say("done")


if __name__ == "__main__":
    main()
