import re
import shutil

import pytest
from click.testing import CliRunner

from benchmarks.__main__ import DOCS, main
from benchmarks.sections import SECTIONS


def test_a_quick_run_fills_every_section_and_says_that_the_peer_is_absent(data, tmp_path):
    shutil.copy(DOCS / "benchmarks.md", tmp_path)
    arguments = ["--data", str(data), "--docs", str(tmp_path), "--quick", "--sizes", "100", "--k", "1"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    page = (tmp_path / "benchmarks.md").read_text(encoding="utf-8")
    assert re.findall(r"`--sizes 100` `--k 1` `--quick` .*: (.*)\.", page) == [", ".join(SECTIONS)]
    assert page.count("mem0 is not installed, so it was not measured") == 3
    assert "| work @1 | default | 5 | 1.000 |" in page
    assert "100 memories" in (tmp_path / "benchmarks.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "sped"], "Did you mean 'speed'"),
        (["--sizes", "many"], "not a valid integer"),
        ([], "No suite in"),
    ],
)
def test_bad_options_are_explained(tmp_path, arguments, message):
    result = CliRunner().invoke(main, ["--data", str(tmp_path), "--quick", *arguments])
    assert result.exit_code != 0
    assert message in result.output
