"""The `mossbook` command."""

import io
import os
import sys

_FOR_PEOPLE = {"pause", "resume", "last", "-h", "--help"}  # what `cli.hook` adds to the hook itself


def main() -> None:
    # Our matrices are small, and starting BLAS's threads costs more than they would save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    if (arguments := _for_hook(sys.argv[1:])) is not None:
        from mossbook.hosts.hooks import running

        running.main(arguments)

    from mossbook.cli.app import app

    app(prog_name="mossbook", windows_expand_args=False)  # or `*` and `%NAME%` in a memory would be replaced


def _for_hook(arguments: list[str]) -> list[str] | None:
    """The other arguments, if a host is calling. It must not wait for click, nor get its exit status 2."""
    valued = ("--store", "--server", "--space", "--host", "--config", "--state-folder")
    words = [
        (index, word)
        for index, word in enumerate(arguments)
        if word.partition("=")[0] not in valued and not (index and arguments[index - 1] in valued)
    ]
    if not words or words[0][1] != "hook" or any(word in _FOR_PEOPLE for _, word in words):
        return None
    at = words[0][0]
    return None if sys.stdin and sys.stdin.isatty() else arguments[:at] + arguments[at + 1 :]


if __name__ == "__main__":
    main()
