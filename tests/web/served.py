"""A server in this process, and a person who uses its pages without a browser."""

import re
import socket
from collections import Counter
from html import unescape
from html.parser import HTMLParser
from urllib.parse import urlencode

import httpx2

from mossbook.access import tokens
from mossbook.mcp.service import Service
from mossbook.operations.workspaces import open_full_workspace
from mossbook.web import addresses, auth
from mossbook.web.auth import Site
from mossbook.web.server import serving
from mossbook.workspace.models import Models
from mossbook.workspace.settings import load_settings
from tests.support import WordEmbedder


class Served:
    def __init__(self, stack, store, clock, *, settings=None, claimed_bind=addresses.LOOPBACK, hosts=()):
        """It always listens on loopback, whichever address it is told that it has."""
        chosen = load_settings({"store": str(store), **(settings or {})})
        listener = addresses.listen(addresses.LOOPBACK, 0)
        self.port = listener.getsockname()[1]
        self.url = f"http://localhost:{self.port}"
        self.service = Service(
            lambda: open_full_workspace(chosen, models=Models(chosen, WordEmbedder()), clock=clock)
        )
        site = Site(
            self.service, chosen, addresses.address_for(chosen.base_url, claimed_bind, self.port, hosts)
        )
        self.token, self.link = auth.owner_token(chosen), auth.sign_in_link(site.settings)
        self._stack = stack
        stack.callback(self.service.stop)
        stack.enter_context(serving(site, listener))

    def client(self, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self._stack.enter_context(local_client(self.url, headers=headers, **options))

    def person(self, token=None):
        client = self.client(follow_redirects=True)
        client.get("/sign-in", params={"token": token or self.token}).raise_for_status()
        return Person(client)

    def new_token(self, name="member", spaces=("default",), **options):
        return tokens.create(self.service.workspace(), name, spaces=list(spaces), **options)[1]


def local_client(url, **options):
    return httpx2.Client(base_url=url, trust_env=False, verify=False, timeout=60, **options)


def free_port():
    with socket.create_server((addresses.LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


class Page(HTMLParser):
    """Its words, links and forms, as a browser would read them."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.status, self.html, self.url = (
            client,
            response.status_code,
            response.text,
            response.url,
        )
        self.words, self.links, self.buttons, self.tags = [], [], [], []
        self._form = self._open = self._select = None
        self.feed(response.text)
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, pairs):
        given = dict(pairs)
        self.tags.append((tag, given))
        if tag == "a":
            self.links.append(given.get("href", ""))
        elif tag == "form":
            self._form = {"action": given["action"], "method": given.get("method", "get"), "fields": []}
        elif tag == "input" and given.get("type") != "checkbox":
            self._form["fields"].append([given["name"], given.get("value") or ""])
        elif tag == "option" and "selected" in given:
            self._form["fields"].append([self._select, given["value"]])
        elif tag == "select":
            self._select = given["name"]
        elif tag == "textarea" and "name" in given:
            self._form["fields"].append(field := [given["name"], ""])
            self._open = field
        elif tag == "button":
            self.buttons.append(button := [given, "", self._form])
            self._open = button

    def handle_endtag(self, tag):
        if tag == "textarea" and self._open:
            self._open[1] = self._open[1].removeprefix("\n").replace("\r\n", "\n").replace("\n", "\r\n")
        self._open = None

    def handle_data(self, data):
        self.words.append(data)
        if self._open:
            self._open[1] += data

    @property
    def main(self):
        """The text of the page without its frame."""
        return unescape(self.html.partition("<main")[2].partition("</main>")[0])

    @property
    def labels(self):
        return [label for _, label, _ in self.buttons]

    def press(self, label, nth=0, **typed):
        button, _, form = [each for each in self.buttons if each[1] == label][nth]
        sent = _sent(button, form) | typed
        if form["method"] == "get":
            return Page(self.client, self.client.get(form["action"], params=sent))
        return Page(self.client, self.client.post(form["action"], data=sent))

    @property
    def onward(self):
        """The addresses of its own site that its links lead to, and its forms that change nothing."""
        asked = [
            (form["action"], _sent(button, form))
            for button, _, form in self.buttons
            if form["method"] == "get"
        ]
        filled = [(path, {name: each for name, each in sent.items() if any(each)}) for path, sent in asked]
        found = self.links + [f"{path}?{urlencode(sent, doseq=True)}".rstrip("?") for path, sent in filled]
        return [each.partition("#")[0] for each in found if each.startswith("/")]


def _sent(button, form):
    sent = {}
    for name, value in [*form["fields"], (button.get("name"), button.get("value", ""))]:
        sent.setdefault(name, []).append(value)
    sent.pop(None, None)
    return sent


def kind_of(path):
    """An address without its ids and values."""
    return re.sub(r"\w{3}_\w{12}|=[^&]*|\w{16}", "", path)


class Person:
    def __init__(self, client):
        self.client = client

    def open(self, path, status=200, **query):
        page = Page(self.client, self.client.get(path, params=query or None))
        assert page.status == status, page.text
        return page

    def crawl(self, of_each_kind=3, everything=(), also=()):
        """The pages that links lead to, but only a few of those that differ in an id or a value.

        Of addresses that start with `everything`, none is left out.
        """
        pages, waiting, kinds = {}, ["/", *also], Counter()
        while waiting:
            path = waiting.pop(0)
            kind = kind_of(path)
            if path not in pages and (kinds[kind] < of_each_kind or path.startswith(everything)):
                kinds[kind] += 1
                pages[path] = Page(self.client, self.client.get(path))
                waiting += pages[path].onward
        return pages


def tags_plan(*ids):
    update = {"type": "UPDATE", "metadataUpdates": {"tags": ["tidied"]}, "reason": "It lacks a tag."}
    return {"summary": "Tag them", "actions": [{**update, "id": each} for each in ids]}


def dispute(book, earlier="The limit is ten.", later="The limit is twenty."):
    one = book.remember(earlier).memory
    return one, book.remember(later, related=[{"id": one.id, "relation": "contradicts"}]).memory
