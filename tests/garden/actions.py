"""Plans as an agent writes them."""


def plan(*actions, **more):
    return {"summary": "Tidy up", "actions": list(actions), **more}


def update(memory_id, **metadata):
    return {"type": "UPDATE", "reason": "why", "id": memory_id, "metadataUpdates": metadata}


def merge(target, *sources, **more):
    return {"type": "MERGE", "reason": "why", "targetId": target, "mergeSourceIds": list(sources), **more}


def create(text, **metadata):
    return {"type": "CREATE", "reason": "why", "newMemory": {"text": text, "metadata": metadata}}


def delete(*ids):
    return {"type": "DELETE", "reason": "why", "deleteIds": list(ids)}


def stored(book, *texts, **fields):
    return [book.remember(text, **fields).memory.id for text in texts]


def peek(book, memory_id):
    """Without counting an access."""
    return book.history(memory_id)[-1]


def copies(book, text, count=2):
    """Memories with one text, which differ only in their source."""
    return [book.remember(text, source=f"source {number}").memory.id for number in range(count)]
