import os

import pytest

from tests.promises import crash_trial
from tests.promises.crash_upheavals import KINDS, Upheavals


@pytest.mark.sqlite_only
def test_a_short_crash_trial_loses_nothing(store):
    interrupted, said, formats = crash_trial.run(store, writers=3, kills=12, migrations=1)
    assert crash_trial.verify(store, said, formats) > 0
    assert interrupted.total() >= 12
    assert os.name != "posix" or any("disk" in words[1] for words in said if words[0] == "refused")


@pytest.mark.sqlite_only
@pytest.mark.skipif(os.name != "posix", reason="Windows lets nobody move an open file")
def test_each_upheaval_under_running_servers_loses_nothing(store):
    trial = Upheavals(store)
    trial.run(servers=1, libraries=1, upheavals=len(KINDS))
    assert trial.verify() > 0
