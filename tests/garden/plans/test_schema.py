import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from mossbook import InvalidInput
from mossbook.core.limits import PLAN_BUDGET
from mossbook.garden.planners.catalogue import PLANNERS
from mossbook.garden.plans.model import KEYS, MOST_ACTIONS
from mossbook.garden.plans.parse import ACTION_KEYS, PLAN_KEYS
from tests.garden.actions import copies, create, delete, merge, plan, stored, update

SCHEMA = json.loads((Path(__file__).parents[3] / "docs" / "plan.schema.json").read_text(encoding="utf-8"))
VALIDATOR = Draft202012Validator(SCHEMA)


def test_the_schema_has_the_parsers_keys_and_limits():
    Draft202012Validator.check_schema(SCHEMA)
    assert set(SCHEMA["properties"]) == set(PLAN_KEYS)
    for kind, keys in ACTION_KEYS.items():
        assert set(SCHEMA["$defs"][kind]["properties"]) == {"type", "reason", *keys}
    assert set(SCHEMA["$defs"]["metadata"]["properties"]) <= set(KEYS)
    budget = SCHEMA["properties"]["budget"]
    assert (budget["default"], budget["maximum"]) == (PLAN_BUDGET, MOST_ACTIONS)


def test_what_the_planners_write_fits_the_schema(keyword_book, clock):
    copies(keyword_book, "Indent with tabs")
    keyword_book.remember_many([{"content": tag, "tags": [tag]} for tag in ("otter", "otters")])
    clock.advance(days=100)
    plans = [keyword_book.garden.plan(operation).to_dict() for operation in PLANNERS]
    assert {action["type"] for each in plans for action in each["actions"]} >= {"MERGE", "UPDATE", "DELETE"}
    for each in plans:
        VALIDATOR.validate(each)


def test_the_schema_and_the_validator_agree_on_each_key_left_out(book):
    a, b = stored(book, "One", "Two")
    whole = [
        update(a, tags=["x"]),
        merge(a, b, mergedText="Both", mergedMetadata={"dynamics": {"stability": "canonical"}}),
        create("New", kind="summary", derivedFromIds=[a]),
        delete(a),
    ]
    for action in whole:
        for left_out in (None, *action):
            proposed = plan({key: value for key, value in action.items() if key != left_out})
            if VALIDATOR.is_valid(proposed):
                assert len(book.garden.propose(proposed).actions) == 1
            else:
                assert left_out
                with pytest.raises(InvalidInput, match="Action 1"):
                    book.garden.propose(proposed)
