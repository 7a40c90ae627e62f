import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.core.errors import InvalidInput
from mossbook.setup.host_file import HostFile
from mossbook.setup.settings_file import save_settings
from mossbook.workspace.settings import load_settings

GAPS = ["", " ", "\n", "\r\n\t", "\n    ", ' /* "a", } */ ', " // it's ], \"\n  "]
TEXTS = st.sampled_from(["", "a", "//", "/*", ",}", '"', "\\", "é", "http://x"])
VALUES = st.recursive(
    st.none() | st.integers(0, 9) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


def spelled(value, random):
    def gap():
        return random.choice(GAPS)

    if not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    keys = [f"{json.dumps(key)}{gap()}:" for key in value] if isinstance(value, dict) else [""] * len(value)
    items = value.values() if isinstance(value, dict) else value
    members = [f"{gap()}{key}{spelled(item, random)}{gap()}" for key, item in zip(keys, items, strict=True)]
    body = ",".join(members) + random.choice(["", ","] if members else [""]) + gap()
    return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"


def is_within(part, whole):
    rest = iter(whole)
    return all(each in rest for each in part)


@settings(max_examples=300)
@given(
    st.dictionaries(TEXTS, VALUES, max_size=3),
    st.lists(VALUES, max_size=3),
    st.randoms(use_true_random=False),
)
def test_json_in_any_layout_only_gains_characters_and_loses_just_those_again(table, listed, random):
    data = {"table": table, "list": listed}
    content = spelled(data, random).encode()
    for keys in (("new",), ("table", "new"), ("list", len(listed))):
        document = HostFile(Path("a.json"), content)
        document.put(keys, {"command": ["x"]})
        assert is_within(content, document.content)
        assert HostFile(Path("a.json"), document.content).get(keys) == {"command": ["x"]}

        document.delete(keys)
        assert HostFile(Path("a.json"), document.content).get(()) == data
        if table and listed:
            assert document.content == content


def test_a_new_member_follows_the_files_layout():
    document = HostFile(Path("a.json"), b'{\r\n\t"a": 1 // one\r\n}\r\n')
    document.put(("b", "c"), [2])

    assert (
        document.content
        == b'{\r\n\t"a": 1, // one\r\n\t"b": {\r\n\t\t"c": [\r\n\t\t\t2\r\n\t\t]\r\n\t}\r\n}\r\n'
    )


def test_deleting_a_member_slides_nothing_into_a_comment():
    document = HostFile(Path("a.json"), b'{ // note\n"a": 1, "b": 2}')
    document.delete(("a",))

    assert document.content == b'{ // note\n "b": 2}'


def test_a_toml_table_leaves_without_the_comment_of_the_next():
    rest = b"\n# About profiles\n[profiles.fast]\nmodel = 'small'\n"
    document = HostFile(
        Path("a.toml"), b"a = 1\n\n[s.ours]\nargs = [\n  'x',\n]\n\n[s.ours.env]\nA = 'b'\n" + rest
    )
    document.delete(("s", "ours"))

    assert document.content == b"a = 1\n" + rest


@pytest.mark.parametrize("quotes", ['"' * 3, "'" * 3])
def test_a_toml_table_that_a_string_quotes_stays(quotes):
    theirs = f"# {quotes}\nb = '#'\na = {quotes}Like:\n[s.ours]\n{quotes}\n".encode()
    document = HostFile(Path("a.toml"), theirs + b"\n[s.ours]\nx = 1\n")
    document.delete(("s", "ours"))

    assert document.content == theirs


def test_a_setting_is_saved_among_the_users_own_lines(home):
    (home / "settings.toml").write_bytes(b"\xef\xbb\xbf# Mine\r\nCapture = false  # for now\r\n")

    save_settings(capture=True)
    save_settings(capture=True, stale_days=30, server=None)
    with pytest.raises(InvalidInput, match="Did you mean 'capture'"):
        save_settings(captur=True)

    expected = b"\xef\xbb\xbf# Mine\r\nCapture = true  # for now\r\nstale_days = 30\r\n"
    assert (home / "settings.toml").read_bytes() == expected
    assert load_settings().capture


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a comment",
        "a: 1",
        "\ufeff---\na: |\n  text\n...\n",
        "  a: 1\n  s:\n      b: [1]\n",
        "s:\n  # About b\n  b:\n  - 1\n\n  c:\n# About z\nz: 😀\n",
        "s: &all # mine\n  b: 1\n",
        "base: &base {x: 1}\ns:\n  b:\n    <<: *base\n",
        "s: {b: 1}\n",
        '{"s": {\n  "b": 1\n}}',
    ],
)
def test_yaml_in_any_layout_only_gains_characters_and_loses_just_those_again(text, end):
    content = text.replace("\n", end).encode()
    document = HostFile(Path("a.yaml"), content)
    before = json.dumps(document.get(()))
    keys = ("s", "ours") if document.get(("s",)) else ("ours",)
    ours = {"cmd": "C:\\a b\\é😀 #: \"'", "args": ["-P", "no"], "envs": {"NO": "1", "a-b": ""}}

    document.put(keys, ours)
    assert is_within(content, document.content)
    assert HostFile(Path("a.yaml"), document.content).get(keys) == ours
    document.put((*keys, "args"), ["other"])
    document.put((*keys, "envs", "MORE"), "2")
    document.delete((*keys, "envs", "a-b"))
    document.delete(keys)
    assert document.content == content and json.dumps(document.get(())) == before


@pytest.mark.parametrize("empty", ["s:", "s: {}", "s: null # none", "s: ~\nz: 1\n"])
def test_a_yaml_mapping_may_begin_and_end_empty(empty):
    document = HostFile(Path("a.yaml"), empty.encode())
    document.put(("s", "ours"), {"args": ["a"]})
    document.delete(("s", "ours"))

    assert HostFile(Path("a.yaml"), document.content).get(("s",)) == {}
    assert ("# none" in empty) == (b"# none" in document.content) != document.is_bare(("s",))


def test_yaml_that_its_host_has_written_anew_can_still_be_changed():
    rest = b"\n  # About z\n  z: 1\n"
    document = HostFile(Path("a.yaml"), b"s:\n  ours:\n    args:\n    - -P\n    - mcp\n    bundled:" + rest)
    document.put(("s", "ours", "args"), ["x"])
    assert document.content == b's:\n  ours:\n    args: ["x"]\n    bundled:' + rest

    document.delete(("s", "ours"))
    assert document.content == b"s:" + rest
