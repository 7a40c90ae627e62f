import os

import pytest

from tests.promises import crash_trial


@pytest.mark.sqlite_only
def test_a_short_crash_trial_loses_nothing(store):
    interrupted, said, formats = crash_trial.run(store, writers=3, kills=12, migrations=1)
    assert crash_trial.verify(store, said, formats) > 0
    assert interrupted.total() >= 12
    assert os.name != "posix" or any("disk" in words[1] for words in said if words[0] == "refused")
