"""The hook's arguments, read by hand: the usual parsers exit with 2, which a host takes as "block this"."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

OPTIONS = ("--host", "--store", "--server", "--space", "--config", "--state-folder", "--via")
INPUT_BYTES = 32_000_000  # of the event that comes with them

_FOR_PEOPLE = {"pause", "resume", "last", "-h", "--help"}  # what `cli.hook` adds to the hook itself


def read(arguments: "Sequence[str]") -> tuple[dict[str, str], list[str]]:
    """The options by name, and the other words."""
    options, words, waiting = {}, [], list(arguments)
    while waiting:
        word = waiting.pop(0)
        name, has_value, value = word.partition("=")
        if name in OPTIONS and (has_value or waiting):
            options[name.removeprefix("--")] = value if has_value else waiting.pop(0)
        else:
            words.append(word)
    return {name: value for name, value in options.items() if value}, words


def is_for_host(words: "Sequence[str]") -> bool:
    return bool(words) and words[0] == "hook" and _FOR_PEOPLE.isdisjoint(words)
