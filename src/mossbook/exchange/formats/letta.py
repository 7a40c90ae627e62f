"""Letta's agent file, `.af`: memory blocks and a conversation, for one agent or, in later files, several."""

from collections.abc import Iterator

from mossbook.core.errors import InvalidInput
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats import chats
from mossbook.exchange.formats.chats import Chat, ChatMessage
from mossbook.exchange.formats.importer import Format, Found, Item, Reading, key_of, label, moment, objects_in
from mossbook.exchange.json_stream import Bad, from_text
from mossbook.transcripts import turns
from mossbook.transcripts.turns import Entry, part, word

_NAME = "letta"
_HIDDEN = "hidden and system messages"
_EVENTS = ("heartbeat", "login", "system_alert", "system_message")  # which Letta sends as the user
_GREETING = "More human than human is our motto."  # from the example that starts each conversation


def _recognises(document: SourceFile) -> bool:
    return (document.suffix == ".af" and document.head.lstrip().startswith('"{')) or any(
        {"agents", "blocks"} <= each.keys() or {"core_memory", "messages"} <= each.keys()
        for each in document.sample
    )


def _read(reading: Reading) -> Found:
    for line, value in reading.document.records():
        # Some of Letta's clients save the file as one JSON string.
        for _, record in from_text([value]) if isinstance(value, str) else [(line, value)]:
            if isinstance(record, dict) and not {"agents", "core_memory"}.isdisjoint(record):
                yield from _file(record, reading)
            else:
                reading.problem(
                    line, record.why if isinstance(record, Bad) else "This is no agent. Export again."
                )
    reading.tally.notice("A Letta agent file holds no archival memory, and may lack earlier messages.")


def _file(record: Entry, reading: Reading) -> Found:
    agents = objects_in(record["agents"]) if "agents" in record else [dict(record)]
    owners = {label(block): each for each in reversed(agents) for block in _listed(each.get("block_ids"))}
    for block in objects_in(record.get("blocks")):
        yield from _block(block, owners.get(label(block.get("id")), {}), record, reading)
    for agent in agents:
        for block in objects_in(agent.get("core_memory")) + objects_in(agent.get("memory_blocks")):
            yield from _block(block, agent, record, reading)
        yield from chats.items(_chat(agent, record), reading.document.name, reading.tally)
    reading.tally.skip(
        "tools and attached files", sum(len(_listed(record.get(n))) for n in ("tools", "files"))
    )


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _block(block: Entry, agent: Entry, file: Entry, reading: Reading) -> Iterator[Item]:
    name, text, owner = label(block.get("label")), word(block, "value").strip(), label(agent.get("name"))
    try:
        at = moment(block.get("updated_at") or file.get("created_at"), "The time")
    except InvalidInput as error:
        at = None
        reading.tally.notice(f"{reading.document.name}: a block was imported without its date. {error}")
    content = f"# {name}\n\n{text}" if name and text else text
    fields = {"content": content, "source": label(f"{_NAME}: {owner}" if owner else _NAME), "occurred_at": at}
    yield Item(reading.document.name, key_of(_NAME, owner, content), fields)


def _chat(agent: Entry, file: Entry) -> Chat:
    """Ids are only places in one export, so a message is known by its time."""
    messages: dict[str, ChatMessage] = {}
    previous = None
    for index, each in enumerate(objects_in(agent.get("messages"))):
        role, (text, left_out) = word(each, "role"), _spoken(each)
        key = f"{word(each, 'created_at') or index} {role}"
        key += f" {index}" * (key in messages)
        messages[key] = ChatMessage(previous, role, text, each.get("created_at"), left_out)
        previous = key
    name = label(agent.get("name"))
    return Chat(_NAME, name, name, agent.get("created_at") or file.get("created_at"), messages, previous)


def _spoken(message: Entry) -> tuple[str, str | None]:
    """The text, and why it is left out. Beside a call, an agent's text is its thinking."""
    role, text = message.get("role"), turns.joined(turns.texts(message.get("content")))
    if role == "user":
        packed = turns.tool_call("", text).input
        if packed.get("type") == "user_message":
            return word(packed, "message"), None
        return text, _HIDDEN if packed.get("type") in _EVENTS else None
    if role != "assistant":
        return "", _HIDDEN if role == "system" else chats.NOT_SPOKEN
    if calls := [part(each, "function") for each in objects_in(message.get("tool_calls"))]:
        sent = (
            turns.tool_call("", each.get("arguments")) for each in calls if each.get("name") == "send_message"
        )
        text = turns.joined([word(each.input, "message") for each in sent])
    return text, _HIDDEN if text == _GREETING else None if text else chats.NOT_SPOKEN


FORMAT = Format(_NAME, "Letta's agent file (.af)", _recognises, _read)
