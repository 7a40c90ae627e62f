"""Every number that ranking uses. `docs/ranking.md` explains the signals."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Weights:
    """A point of score makes a memory roughly e times as likely to be the one wanted.

    Closeness is a cosine rescaled so that unrelated texts have 0 and equal ones 1.
    """

    # Words
    words: float = 4.0
    words_knee: float = 5.0  # in spreads of BM25; past it, further matches add less and less
    words_alone: float = 0.6  # the share that they gain when the model cannot read the query
    framing: float = 0.9  # the share that words such as "please" and "think" lose in a long text
    saturation: float = 0.5  # BM25's k1
    length_penalty: float = 0.8  # BM25's b
    chance_match: float = 0.01  # the least chance of a memory holding a word by accident
    headline: float = 1.6  # a word in a title or tag, in plain matches
    own_headline_keywords: float = 2.0  # an untitled memory as short as this is its own title
    pair: float = 0.7  # two words side by side, in plain matches of each
    names: float = 0.5
    names_discursive: float = 5.0  # added in a long text, whose other words drown a name
    identifier: float = 12.0

    # Meaning
    meaning: float = 1.1  # for each spread of closeness
    unreadable: float = 0.12  # what is left of it in a script that the model does not know
    typical_spread: float = 0.09
    spread_trust: float = 0.35  # how far the query's own spread replaces the typical one
    commonplace: float = 0.7  # the share of its extra closeness to the other candidates that a memory loses
    commonplace_most: float = 0.1
    surface_tags: float = 4.0
    surface_tags_from: float = 0.3  # closeness

    # Neighbours, as shares of their relevance
    previous: float = 0.1
    reply: float = 0.17  # added when the previous turn asks something
    second_previous: float = 0.11
    following: float = 0.09
    session: float = 0.3
    nearby_words: float = 0.4
    outside_conversation: float = 0.05  # what is left of these for what is neither message nor log

    # What a message loses
    short: float = 0.8
    asking: float = 0.4
    impersonal: float = 0.4
    undated: float = 0.5
    mid_session: float = 0.8

    # Circumstances
    date: float = 4.5
    reported_later: float = 0.6  # the share of it just after the period
    reporting_days: float = 14.0
    when: float = 2.0
    author: float = 2.5
    unconditional: float = 0.7  # the share of those three that a memory gets whatever it says
    feedback: float = 8.0
    feedback_from: float = 0.6  # closeness of the two queries
    feedback_from_unreadable: float = 0.96
    captured: float = 0.25  # the share of its relevance that it loses

    # Tie-breaks
    importance: float = 0.1
    usefulness: float = 0.1
    recency: float = 0.02
    recency_days: float = 90.0

    # Two statements of one fact
    same_fact: float = 0.72  # their least closeness to each other
    same_fact_in_messages: float = 0.85  # the turns of one conversation are alike anyway
    same_fact_gap: float = 0.15  # how much further from the query the later may be

    # Strong matches
    strong_among_few: float = 0.31  # closeness
    strong_among_many: float = 0.44
    strong_message: float = 0.08  # added for one, since a conversation brushes many subjects
    strong_discursive: float = 0.04  # added for a long text
    strong_unknown_name: float = 0.08  # added when the query names what a large store has never heard of
    strong_multilingual: float = 0.05  # added for such a model, which puts loosely related texts closer
    strong_coverage: float = 0.15  # the closeness that holding every word is worth
    strong_words: float = 0.6  # the overlap needed without vectors
    strong_words_discursive: float = 0.35  # the same for a long text, of which no memory holds much
    strong_identifier: float = 0.3
    strong_surface_tag: float = 0.5  # closeness
    strong_feedback: float = 0.4  # the share of its full points
