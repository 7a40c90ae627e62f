"""Limits on input. `docs/library.md` states them."""

CONTENT_CHARACTERS = 2_000_000
NOTE_CHARACTERS = 20_000  # a summary, context notes or a reason
LABEL_CHARACTERS = 2_000  # a tag, an author, a session, a source
NAME_CHARACTERS = 100  # a space
LIST_ITEMS = 1_000  # tags, surface tags, ids in one call
LINKS = 10_000
EXTRA_CHARACTERS = 200_000
EXTRA_DEPTH = 32
BATCH_MEMORIES = 100_000
QUERY_CHARACTERS = 200_000
LOGGED_CHARACTERS = 2_000  # of a query
RESULTS = 10_000
TOOL_RESULTS = 100  # an agent reads them all
BUDGET_TOKENS = 1_000_000
FILTER_CONDITIONS = 100
REQUEST_BYTES = 16_000_000  # to a server. The largest memory fits, with every character escaped
PLAN_CHARACTERS = 10_000_000
PLAN_BUDGET = 100  # actions, where the caller names no budget
