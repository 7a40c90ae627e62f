import json

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import ranker, suites
from benchmarks.ranker import Case, Fitter
from benchmarks.suites import Suite, work_suites


def measured(name, signal, folds=range(5)):
    """A suite in which only this signal tells the evidence from the rest."""
    is_evidence = np.arange(6) == 5
    asked = [Case({signal: is_evidence * 1.0}, np.zeros(6), is_evidence, 1, fold) for fold in folds]
    return Suite(name, []), 1, asked


def test_what_is_left_out_shapes_no_weight():
    fitter = Fitter([measured("a-en", "x"), measured("a-zh", "x"), measured("b", "y", folds=[2])])
    assert (fitter.weights > 1).all()
    assert fitter.fit(family="a").round(1).tolist()[0] == 0
    assert fitter.fit(fold=2).round(1).tolist()[1] == 0
    assert fitter.fit(dropped=["x"])[0] == 0


def test_weights_are_not_written_from_suites_that_leave_signals_unfitted(data, tmp_path, monkeypatch):
    monkeypatch.setattr(suites, "DIALOGUES", tmp_path)
    result = CliRunner().invoke(ranker.main, [str(data), "--out", str(tmp_path / "weights.json")])
    assert "| work @10 | 1.000 | 1.000 | 1.000 |" in result.output
    assert result.exit_code == 1 and "calls on assistant, " in result.output
    assert not (tmp_path / "weights.json").exists()


@pytest.mark.parametrize("evidence", [[], ["1"]])
def test_tasks_that_need_no_rule_are_not_asked(data, evidence):
    questions = [{"query": "a", "evidence": ["1"]}, {"query": "b", "evidence": evidence}]
    (data / "coding").mkdir(exist_ok=True)
    (data / suites.RULES).write_text(
        json.dumps({"memories": [{"key": 1, "content": "c"}], "questions": questions})
    )
    rules, *dialogues = work_suites(data)
    assert len(rules.questions) == 1 + len(evidence)
    assert [each.name for each in dialogues] == ["assistant", "channel"]
