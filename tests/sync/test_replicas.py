from tests.sync.replicas import run


def test_three_replicas_converge_lose_nothing_and_revive_nothing(tmp_path):
    done = run(tmp_path / "one", 1, 120) + run(tmp_path / "two", 2, 120)
    assert all(done[each] for each in ("edit", "undo", "merge", "purge", "clashes", "killed midway", "skew"))
