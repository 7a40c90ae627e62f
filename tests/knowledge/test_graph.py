import random

import pytest

from mossbook import InvalidInput, NotFound


def define(book, *names):
    return [book.knowledge.define(name, f"entry {index}").memory.id for index, name in enumerate(names)]


def routes(book, start, end, **options):
    return sorted(
        " ".join(node.label for node in each.nodes) for each in book.knowledge.paths(start, end, **options)
    )


def ties(book, of, **options):
    graph = book.knowledge.neighbours(of, **options)
    labels = {node.id: node.label for node in graph.nodes}
    return {(labels[edge.source], edge.relation, labels[edge.target]) for edge in graph.edges}


def test_an_edge_has_a_type_and_a_reason_and_is_followed_from_both_ends(book):
    define(book, "Karma", "Dharma")
    book.knowledge.relate("karma", "dharma", "part_of", "first reason")
    book.knowledge.relate("karma", "dharma", "part_of", "it is taught there")
    (edge,) = book.knowledge.neighbours("Dharma").edges
    assert (edge.relation, edge.reason) == ("part_of", "it is taught there")
    assert book.knowledge.paths("Dharma", "Karma")[0].edges == [edge]

    book.knowledge.unrelate("Karma", "Dharma")
    assert routes(book, "Dharma", "Karma") == []
    with pytest.raises(NotFound, match="no such edge"):
        book.knowledge.unrelate("Karma", "Dharma")
    with pytest.raises(InvalidInput, match="itself"):
        book.knowledge.relate("Karma", "karma", "is")


def test_cycles_end_and_every_shortest_path_is_given(book):
    define(book, "N", "E", "S", "W", "Island")
    for one, other in ("NE", "ES", "SW", "WN", "EN"):
        book.knowledge.relate(one, other, "next")
    assert routes(book, "N", "S") == ["N E S", "N W S"]
    assert len(routes(book, "N", "S", limit=1)) == 1
    assert routes(book, "N", "N") == ["N"]
    assert routes(book, "N", "Island") == []
    assert sorted(node.distance for node in book.knowledge.neighbours("N", 5).nodes) == [0, 1, 1, 2]


def test_paths_agree_with_a_plain_search_and_avoid_what_is_archived(book):
    chance = random.Random(1)
    links = {node: set(chance.sample(range(60), chance.randint(0, 3))) - {node} for node in range(60)}
    texts = [f"t{node}: " + " ".join(f"[[t{other}]]" for other in others) for node, others in links.items()]
    stored = book.remember_many({"content": text, "type": "term"} for text in texts)
    live = set(range(10, 60))
    for each in stored[:10]:
        book.archive(each.id, "dropped")
    for start, end in (chance.sample(sorted(live), 2) for _ in range(25)):
        expected = [[start]]
        while expected and all(path[-1] != end for path in expected):
            seen = {node for path in expected for node in path}
            expected = [
                [*path, node]
                for path in expected
                for node in live - seen
                if node in links[path[-1]] or path[-1] in links[node]
            ]
        wanted = sorted(" ".join(f"t{node}" for node in path) for path in expected if path[-1] == end)
        assert routes(book, f"t{start}", f"t{end}", limit=100) == wanted


def test_links_in_text_make_edges_that_follow_the_text(book):
    karma, dharma, sutra = define(book, "Karma", "Dharma", "Heart Sutra")
    cited = book.remember("The printer is slow").memory.id
    text = f"See [[karma|deeds]], [it](Heart%20Sutra.md), [ref](/memory/{cited}), `[[Dharma]]`."
    note = book.remember(text, related=[{"id": dharma, "relation": "about"}]).memory
    assert {link.id for link in note.related if link.relation == "links_to"} == {karma, sutra, cited}
    assert not book.remember(text, related=[{"id": dharma, "relation": "about"}]).created

    edited = book.update(note.id, "Only [[Heart Sutra]] now.")
    assert {(link.id, link.relation) for link in edited.related} == {(dharma, "about"), (sutra, "links_to")}


def test_a_wikilink_waits_for_its_term(book):
    note = book.remember("Read [[Śīla]] first").memory
    (sila,) = define(book, "sila")
    assert [link.id for link in book.get(note.id).related] == [sila]
    book.undo(book.audit()[0].id)
    assert book.get(note.id).related == []


def test_a_memory_that_mentions_a_term_is_tied_to_it_whichever_came_first(book):
    book.remember("Two bodhisattvas appear")
    book.remember("The vow is kept, and the bodhi tree is near")
    book.knowledge.define("Bodhisattva", "one who stays", aliases=["bodhi being"])
    book.knowledge.define("Vow", "what a Bodhi-being takes")
    later = book.remember("A BODHISATTVA speaks").memory
    assert {source for source, _, _ in ties(book, "bodhisattva")} == {
        "Two bodhisattvas appear",
        "A BODHISATTVA speaks",
        "Vow",
    }
    assert ties(book, later.id) == {("A BODHISATTVA speaks", "mentions", "Bodhisattva")}
    assert routes(book, "vow", "bodhisattva") == ["Vow Bodhisattva"]


def test_a_successor_takes_a_terms_place_in_the_graph(book):
    _, old, _ = define(book, "Karma", "Dharma", "Sangha")
    book.knowledge.relate("Karma", "Dharma", "part_of")
    book.knowledge.relate("Dharma", "Sangha", "kept_by")
    new = book.remember("Dharma: the teaching", type="term", supersedes=[old]).memory
    assert book.garden.conflicts() == []
    assert [node.id for node in book.knowledge.paths("Karma", "Sangha")[0].nodes][1] == new.id
    assert not book.remember("Dharma: the teaching", type="term", supersedes=[old]).created

    book.undo(book.audit()[0].id)
    assert [node.id for node in book.knowledge.paths("Karma", "Sangha")[0].nodes][1] == old


def test_a_large_neighbourhood_is_cut_and_says_so(book):
    define(book, "Hub")
    book.remember_many({"content": f"Note {index} on [[Hub]]"} for index in range(30))
    book.knowledge.define("Spoke", "joins [[Hub]]")
    cut = book.knowledge.neighbours("hub", limit=5)
    assert ([node.label for node in cut.nodes[:2]], len(cut.nodes), cut.truncated) == (
        ["Hub", "Spoke"],
        6,
        True,
    )
    assert not book.knowledge.neighbours("hub").truncated
