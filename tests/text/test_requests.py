import pytest

from mossbook.text.requests import MOST_QUERIES, leans_on_earlier, queries_in

TRACES = {
    "KeyError: 'tenant'": """Traceback (most recent call last):
  File "/srv/app/views.py", line 12, in show
    return load(request)
           ^^^^^^^^^^^^^
  File "/srv/app/store.py", line 40, in load
    raise Error(row)
{}""",
    "app.models.DoesNotExist: no such tenant": '  File "/srv/app/views.py", line 12, in show\n    load()\n{}',
    "TypeError: tenant is undefined": "{}\n    at show (/srv/app/views.js:12:5)\n    at /store.js:4:1",
    "java.lang.IllegalStateException: no tenant": "{}\n\tat app.Views.show(Views.java:12)\n\t... 9 more",
    "panic: no tenant": "{}\n\ngoroutine 1 [running]:\nmain.show(0x0)\n\t/srv/app/views.go:12 +0x1d",
    "a.rb:3:in 'load': no tenant (KeyError)": "{}\n\tfrom /srv/app/views.rb:12:in 'show'",
    "E   assert tenant is None": "tests/test_views.py:12: in test_show\n    show(views)\n{}",
    "fatal: no such tenant": "{}",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_pasted_error_is_a_query_and_its_frames_are_not(newline):
    for error, trace in TRACES.items():
        prompt = f"the signup page crashes\n{trace.format(error)}".replace("\n", newline)
        assert queries_in(prompt) == [error, "the signup page crashes"]


def test_each_of_several_requests_is_a_query():
    for prompt in (
        "Bump the parser version. Also fix the login redirect.",
        "bump the parser version and then fix the login redirect",
        "Two things:\n1. the parser version\n2) the login redirect",
        "Which parser version do we use? Where is the login redirect?",
    ):
        whole, first, second = queries_in(prompt)
        assert (whole, "parser" in first, "login" in first, "login" in second) == (prompt, True, False, True)
    for prompt in ("Fix the login redirect", "It rained. We stayed in. It was fine.", "Error: no tenant", ""):
        assert queries_in(prompt) == [prompt]


def test_many_requests_share_a_few_queries():
    queries = queries_in("\n".join(f"- update service{number}x" for number in range(40)))
    assert len(queries) == MOST_QUERIES and all(f"service{n}x" in " ".join(queries) for n in range(40))


def test_only_a_prompt_without_a_subject_leans_on_the_conversation():
    assert all(map(leans_on_earlier, ["now add tests for it", "also update the docs", "deploy that"]))
    assert not any(
        map(leans_on_earlier, ["add paging to orders", "Is it true that lentil soup needs cumin seeds?"])
    )
