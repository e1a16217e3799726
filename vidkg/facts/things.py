"""Objects, events and the other things of a video, each with all its facts and its label."""

from collections.abc import Collection
from functools import cache
from threading import Condition
from typing import Any, NamedTuple
from urllib.parse import unquote

from cachetools import LRUCache, cached
from pyoxigraph import Literal, NamedNode, RdfFormat, Store

from vidkg.errors import VidkgError
from vidkg.facts import rows
from vidkg.facts.rows import IndexedVideo, Timed, statements
from vidkg.facts.store import INFERRED, Facts
from vidkg.graph import iris
from vidkg.graph.ontology import superclasses, superproperties
from vidkg.graph.resources import ONTOLOGY_FILE
from vidkg.graph.terms import RDFS, local_name
from vidkg.storage.folder import LibraryFolder

_WORDS = {kind: kind.__name__.lower().removeprefix("doubtful") for kind in Timed.__args__}
_KINDS = {word: [k for k in _WORDS if _WORDS[k] == word] for word in _WORDS.values()}  # in names
_KINDS |= {"gap": [rows.Coverage], "not-assessed": [rows.Coverage]}
_NAMED_IN_A_LABEL = 3  # of an event's participants


class Thing(NamedTuple):
    row: Timed
    video: IndexedVideo
    facts: dict[str, list[Any]]  # by vk: property; "type" has its classes beside the row's own

    @property
    def iri(self) -> str:
        return iris.full(self.row.iri)

    @property
    def key(self) -> str:
        return self.row.iri.rpartition("/")[2]

    @property
    def kind(self) -> str:
        """Such as "object", "event" or "shot"."""
        return "video" if self.row.concept == "Video" else _WORDS[type(self.row)]

    @property
    def is_doubtful(self) -> bool:
        return isinstance(self.row, rows.Doubtful)

    @property
    def types(self) -> frozenset[str]:
        return _with_superclasses(self.row.concept, *self.all("type"))

    @property
    def objects(self) -> list[str]:
        """The objects that an event, a relation or a region is about; else the thing itself."""
        links = map(self.all, ("agent", "participant", "depicts", "passageOf"))
        return next(filter(None, links), [self.row.iri])

    def all(self, name: str) -> list[Any]:
        values = self.facts.get(name, [])
        return values if len(values) < 2 else sorted(set(values))

    def one(self, name: str) -> Any:
        return values[0] if (values := self.all(name)) else None


class Things:
    def __init__(self, folder: LibraryFolder, facts: Facts) -> None:
        self.folder, self.facts = folder, facts
        self.video = cache(facts.video)
        self.get = cache(self._get)
        self.name = cache(self._name)
        self.narrowest = cache(self._narrowest)

    @property
    def terms(self) -> Store:
        """The ontologies, and the graphs of the cameras."""
        return _terms(self.folder, self.facts)

    def find(self, text: str) -> Thing:
        """Returns what an IRI names. After a video's, `#t=START,END` names a stretch of it."""
        iri, _, fragment = text.strip().strip("<>").partition("#t=")
        try:
            marks_s = [float(mark) for mark in fragment.partition("&")[0].split(",") if fragment]
            thing = self.get(iris.short(iri)) if iri.startswith(iris.BASE) else None
        except ValueError:
            thing = None
        if thing is None:
            raise VidkgError(
                f"{text[:120]!r} is no object or event here; copy an IRI from `vidkg search`"
            )
        times_s: Any = {"start_s": min(marks_s), "end_s": max(marks_s)} if marks_s else {}
        return thing._replace(row=thing.row._replace(**times_s))

    def within(
        self, video: IndexedVideo, kind: type[Timed], name: str | None = None
    ) -> list[Thing]:
        """Returns those of a kind that begin in a video, or the one of that name."""
        where = ("iri = ?", name) if name else ()
        found = self.facts.rows(kind, video.graph, *where)
        said = {row.iri: statements(row) for row in found}
        further: Any = (rows.Attribute, rows.Role) if kind is rows.Event else (rows.Attribute,)
        for table in further if found else ():
            for subject, predicate, value, _ in self.facts.rows(table, video.graph, *where):
                said.get(subject, []).append((predicate, value))
        return [Thing(row, video, _by_property(said[row.iri])) for row in found]

    def objects_in(
        self, video: IndexedVideo, with_doubtful: bool = False
    ) -> list[tuple[Thing, rows.Appearance]]:
        """Returns the objects that a video shows, with each of their tracks, in order of start."""
        own = {thing.row.iri: thing for thing in self.within(video, rows.Object)}
        seen = self.facts.rows(
            rows.Appearance, video.graph, "(? OR concept != ?)", with_doubtful, rows.DOUBTFUL
        )
        seen.sort(key=lambda each: (each.start_s, each.end_s, each.object))
        return [(thing, a) for a in seen if (thing := own.get(a.object) or self.get(a.object))]

    def appearances(self, name: str) -> list[rows.Appearance]:
        """Returns an object's tracks, in every video that shows it."""
        several = self.facts.select(rows.Appearance, "object = ? AND is_one_of_several", name)
        home = f"video/{iris.video_id(name)}"
        return list(several) or self.facts.rows(rows.Appearance, home, "object = ?", name)

    def classes(self, thing: Thing) -> list[str]:
        """Returns its narrowest classes: the one that was observed, then any others."""
        observed = [] if thing.row.iri.startswith(INFERRED) else [thing.row.concept]
        return list(dict.fromkeys([*observed, *self.narrowest(thing.types)]))

    def label(self, thing: Thing) -> str:
        """Such as "red car", or "stop: white van"."""
        if thing.kind == "shot":
            scenes = self.narrowest(frozenset(thing.all("scene")))
            return ", ".join(sorted(map(self.name, scenes))) or "shot"
        if thing.kind in ("appearance", "region"):
            return thing.kind
        if thing.is_doubtful:
            return f"doubtful {self.name(thing.one('likelyClass'))}"
        classes = set(self.narrowest(thing.types))
        classes -= {"Car", "Truck", "Bus"} if "Van" in classes else set()  # as the detector said
        name = " / ".join(sorted(map(self.name, classes)))
        if (
            0 < len(players := thing.all("participant")) <= _NAMED_IN_A_LABEL
            and thing.kind == "event"
        ):
            labels = (self.label(each) for each in map(self.get, players) if each)
            return f"{name}: {', '.join(sorted(labels))}"
        if clothes := dict.fromkeys([*thing.all("upperColour"), *thing.all("lowerColour")]):
            return f"{name} in {' and '.join(map(self.name, clothes))}"
        return " ".join([*map(self.name, thing.all("colour")), name])

    def _get(self, name: str) -> Thing | None:
        if name.startswith(INFERRED):  # a rule made it, and its name does not tell where it lies
            query = """SELECT substr(graph, 7) FROM parts WHERE name = ?
                AND EXISTS (SELECT 1 FROM attributes WHERE part = id AND iri = ?)"""
            video = self.video(next(iter(self.facts.column(query, INFERRED, name)), None))
            kinds = [rows.Object, rows.Event, rows.Shot]
        else:
            video = self.video(iris.video_id(name))
            kinds = [kind for word in name.split("/")[2:3] for kind in _KINDS.get(word, ())]
        if video and name == video.graph:
            return Thing(rows.Shot(name, "Video", 0.0, video.duration_s), video, {})
        return next((t for kind in kinds if video for t in self.within(video, kind, name)), None)

    def _name(self, name: str) -> str:
        """A class's, colour's or place's label; in English, where there is a choice."""
        found = self.terms.quads_for_pattern(term := NamedNode(iris.full(name)), RDFS.label, None)
        labels = (quad.object for quad in found)
        texts = [
            (each.language != "en", each.value) for each in labels if isinstance(each, Literal)
        ]
        return min(texts, default=(True, unquote(local_name(term))))[1]

    def _narrowest(self, classes: Collection[str]) -> list[str]:
        """Those that none of the others lies directly under; all, if they lie in a circle."""
        nodes = {NamedNode(iris.full(name)): name for name in classes}
        links = (q for n in nodes for q in self.terms.quads_for_pattern(n, RDFS.subClassOf, None))
        broader = {quad.object for quad in links if quad.object != quad.subject}
        narrowest = [nodes[each] for each in nodes if each not in broader]
        return sorted(narrowest or classes, key=iris.full)


def _by_property(said: list[tuple[str, Any]]) -> dict[str, list[Any]]:
    facts: dict[str, list[Any]] = {}
    for predicate, value in said:
        for name in superproperties(predicate):
            facts.setdefault(name, []).append(value)
    return facts


@cache
def _with_superclasses(*names: str) -> frozenset[str]:
    return frozenset(above for name in names for above in superclasses(name))


@cached(LRUCache(4), key=lambda _, facts: facts.state.edition, condition=Condition())
def _terms(folder: LibraryFolder, facts: Facts) -> Store:
    store = Store()
    store.load(path=ONTOLOGY_FILE)
    with folder.reading() as catalogue:
        texts = [text.encode() for text in catalogue.ontologies().values()]
    others = "part IN (SELECT id FROM parts WHERE graph < 'video/')"
    for text in (*texts, *(each.text for each in facts.select(rows.Triples, others))):
        store.load(text, RdfFormat.N_TRIPLES, lenient=True)
    return store
