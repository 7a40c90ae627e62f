"""LangGraph's long-term store on Mossbook.

pip install '.[langgraph]'  # in Mossbook's checkout
"""

import tempfile
from pathlib import Path

from mossbook import Mossbook
from mossbook.adapters.langgraph import MossbookStore

with tempfile.TemporaryDirectory() as folder, Mossbook(Path(folder, "memory.db")) as book:
    store = MossbookStore(book)  # in a graph: builder.compile(store=store)
    store.put(("users", "42"), "editor", {"text": "Writes code in Vim"})
    store.put(("users", "42"), "diet", {"text": "Is vegetarian and allergic to peanuts"})

    best = store.search(("users", "42"), query="what food should I cook for dinner?", limit=1)[0]
    print("Best match:", best.key, best.value)
    print("Namespaces:", store.list_namespaces())
