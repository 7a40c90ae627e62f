"""The `mossbook` command."""

import io
import os
import sys


def main() -> None:
    # Our matrices are small, and starting BLAS's threads costs more than they would save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    from mossbook.cli.app import app

    app(prog_name="mossbook")


if __name__ == "__main__":
    main()
