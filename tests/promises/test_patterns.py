"""No regular expression takes more than linear time, on texts built from its own parts.

Measured growth only decides whether to try a longer text. A pattern fails by using `CPU_SECONDS` on its
texts, where linear time is milliseconds and quadratic time is minutes.
"""

import re
import signal
from collections import deque
from contextlib import contextmanager
from time import thread_time
from types import SimpleNamespace

import pytest

from mossbook.text import secrets
from tests.promises.patterns import has_loose_turn, pumps, uses, uses_in

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no CPU timer")

CPU_SECONDS = 10
LONGEST = 2_000_000
STEP_SECONDS = 2e-10  # no machine takes less for a character, so what is quicker than this was not quadratic

# Quadratic, but never given more than so many characters.
BOUNDED = {secrets._MIXED: 200, secrets._VARIABLE_OR_ALGORITHM: 200}


@contextmanager
def within(seconds):
    def too_slow(*_):
        raise TimeoutError

    earlier = signal.signal(signal.SIGVTALRM, too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def cost(use, text):
    began = thread_time()
    found = getattr(use.pattern, use.method)(text)
    deque(found if use.method == "finditer" else (), maxlen=0)
    return thread_time() - began


def lengthen(use, pump):
    """Eight times the text costs eight times as much if time is linear, and 64 if it is quadratic."""
    times = 64
    while (size := min(8 * times, LONGEST // len(pump.repeated))) > times:
        longer = cost(use, pump.text(size))
        if longer < size**2 / 2 * STEP_SECONDS:
            return
        # Noise only adds time, so it could end the search only by slowing every one of these fourfold.
        if all(longer <= 15 * cost(use, pump.text(times)) for _ in range(3)):
            return
        times = size


def slow_text(use, seconds=CPU_SECONDS):
    pump = None
    try:
        with within(seconds):
            for pump in pumps(use.pattern):
                lengthen(use, pump)
    except TimeoutError:
        return f"{use.module}.{use.name} on {pump}"
    return None


def test_every_pattern_takes_linear_time():
    found = uses()
    patterns = {use.pattern.pattern for use in found}
    assert patterns >= {*BOUNDED, secrets._PRIVATE_KEY, secrets.SHAPES[0].pattern}
    distinct = {(use.pattern, use.method): use for use in found if use.pattern.pattern not in BOUNDED}
    assert list(filter(None, map(slow_text, distinct.values()))) == []


@pytest.mark.parametrize(
    "source",
    [
        r"_TRAILING = re.compile(r'\s+$')",
        r"def f(text): return re.sub(r'<!--.*?-->', '', text, flags=re.DOTALL)",
        r"def f(text): return re.findall(r'\[\[([^\]]++)\]\]', text)",
        r"def f(text): return re.match(r'name: *\w* *;', text)",
        r"def f(text): return re.fullmatch(r'id=(?:\d+,?)+', text)",
    ],
)
def test_a_slow_pattern_is_found_and_fails(source):
    (use,) = uses_in("example", source, {"re": re})
    assert slow_text(use, seconds=0.1)


@pytest.mark.parametrize("source", ["def f(each): re.compile(each)", "f = partial(re.search, 'a')"])
def test_a_pattern_that_cannot_be_read_from_the_source_fails(source):
    with pytest.raises(AssertionError, match="example"):
        list(uses_in("example", source, {"re": re}))


def test_the_bounds_are_real(monkeypatch):
    longest, compiled = dict.fromkeys(BOUNDED, 0), secrets._compiled

    def watched(pattern):
        def noting(method):
            def run(text):
                longest[pattern] = max(longest[pattern], len(text))
                return method(text)

            return run

        real = compiled(pattern)
        spy = SimpleNamespace(search=noting(real.search), fullmatch=noting(real.fullmatch))
        return spy if pattern in BOUNDED else real

    monkeypatch.setattr(secrets, "_compiled", watched)
    for length in (200, 201, 4_000):
        secrets.redact(f"password: {('qzx!' * 1_000)[:length]}")
    assert longest == BOUNDED


def test_no_pattern_meets_the_fault_of_early_python_3_11():
    """Before 3.11.5, as in Debian 12, `(?:ab)*+` keeps what a failed turn consumed. `(?>ab)*+` does not."""
    assert [has_loose_turn(each) for each in ("(?:a+b)*+", "x|(?:a(?!b))++", "(?>a+b)*+", "(?:a|\\W)++")] == [
        *(True, True, False, False)
    ]
    assert {(use.module, use.name) for use in uses() if has_loose_turn(use.pattern.pattern)} == set()
