"""The `mossbook` command."""

import gc
import io
import os
import sys

from mossbook.hooks import arguments


def main() -> None:
    # Our matrices are small, and starting BLAS's threads costs more than they would save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    # A host must not wait for click, nor get its exit status 2.
    options, words = arguments.read(sys.argv[1:])
    if arguments.is_for_host(words) and not (sys.stdin and sys.stdin.isatty()):
        from mossbook.hooks import entry

        entry.main(options, words[1:])

    gc.set_threshold(20_000)  # at the usual 700, a command's imports set the collector off hundreds of times
    from mossbook.core.generated import compiled_once

    with compiled_once():
        from mossbook.cli.app import app

        app(prog_name="mossbook", windows_expand_args=False)  # or `*` and `%NAME%` in a memory are replaced


if __name__ == "__main__":
    main()
