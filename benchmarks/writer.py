"""A process that writes to a keyword-only store, and says how much CPU time each request took.

It imports nothing of the benchmarks, so that it can run with another checkout's Mossbook.
"""

import json
import os
import sys
import time
from pathlib import Path

import mossbook


def main(store: str) -> None:
    os.chdir(Path(store).parent)  # in a repository, memories that name its code would be noted
    settings = {"model": "none", "state_folder": f"{store}-state"}
    print(json.dumps(mossbook.__file__), flush=True)
    with mossbook.Mossbook(store, "bench", settings=settings) as book:
        for line in sys.stdin:
            call, given = json.loads(line)
            given = Path(given).read_text(encoding="utf-8") if call == "remember" else given
            started = time.process_time()
            result = getattr(book, call)(given)
            seconds = time.process_time() - started
            done = {"seconds": seconds, "memories": book.count(), "group": getattr(result, "group", None)}
            print(json.dumps(done), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
