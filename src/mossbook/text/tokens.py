"""Token counts without a tokenizer."""


def estimate_tokens(text: str) -> int:
    """About how many tokens a text takes, erring high."""
    size = len(text.encode("utf-8", "surrogatepass"))
    return (size + 2 * (size - len(text)) + 2) // 3


def fit_tokens(text: str, budget: int) -> str:
    """The longest start of a text that is within a budget, ending in "…" if it was cut."""
    if budget <= 0:
        return ""
    # No character costs less than a sixteenth of a token, so the rest of a huge text is never read.
    low, high = 0, min(len(text), 16 * budget)
    if high == len(text) and estimate_tokens(text) <= budget:
        return text
    while low < high:
        middle = (low + high + 1) // 2
        if estimate_tokens(text[:middle] + "…") <= budget:
            low = middle
        else:
            high = middle - 1
    for kept in (text[: _word_boundary(text, low)].rstrip(), text[:low]):
        if estimate_tokens(kept + "…") <= budget:
            return kept + "…"
    return ""


def _word_boundary(text: str, cut: int) -> int:
    """The last break between words at or shortly before `cut`; failing that, `cut` itself."""
    for index in range(min(cut, len(text) - 1), max(0, cut - 30), -1):
        if text[index].isspace() or "\u3000" <= text[index] <= "\u9fff":
            return index
    return cut
