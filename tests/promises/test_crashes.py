import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.promises.crash_upheavals import KINDS, Upheavals


def test_a_short_crash_trial_loses_nothing(home):
    """In a process of its own, since one that has threads must not fork."""
    command = [sys.executable, "-m", "tests.promises.crash_trial", "--kills", "24", "--upheavals", "0"]
    variables = os.environ | {"TMPDIR": str(home), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    kills, _, verdict = done.stdout.splitlines()
    assert sum(json.loads(kills.removeprefix("Kills:")).values()) >= 24
    assert verdict.startswith("All") and not verdict.startswith("All 0")


@pytest.mark.sqlite_only
@pytest.mark.skipif(os.name != "posix", reason="Windows lets nobody move an open file")
def test_each_upheaval_under_running_servers_loses_nothing(store):
    trial = Upheavals(store)
    trial.run(servers=1, libraries=1, upheavals=len(KINDS))
    assert trial.verify() > 0
