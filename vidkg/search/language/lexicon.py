"""The phrases that a library knows: its ontologies' labels, and the names that users gave."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pyoxigraph import Literal, NamedNode, Store

from vidkg.graph.terms import OWL, RDF, RDFS, SKOS, VK, local_name, spelt_out
from vidkg.search.language.senses import COMPASS, GRAMMAR, Sense

Words = tuple[str, ...]

_CHINESE = "\u3400-\u9fff"
WORD = re.compile(rf"[{_CHINESE}]|[^\W_{_CHINESE}]+(?:'t\b)?")

NAMED_ROLES = ("zone", "line", "crossing direction", "camera", "video")
_ROOTS = {"Object": "class", "Event": "event", "Scene": "scene", "Zone": "zone class", "Tag": "tag"}
_RELATIONS = ("near", "follows", "overtakes", "rides", "carries")
_VERB_ROLES = ("event", "relation")
_ENDINGS = re.compile("(?:ing|ed|es|s)$")


def folded(text: str) -> str:
    """Lower case and plain forms, character for character, so that offsets stay true."""
    plain = (unicodedata.normalize("NFKC", each).lower() for each in text.replace("\u2019", "'"))
    return "".join(" " if each.isspace() else each[0] for each in plain)


def is_chinese(word: str) -> bool:
    return bool(re.match(f"[{_CHINESE}]", word))


def words_of(text: str) -> Words:
    """Each Chinese character is a word."""
    return tuple(WORD.findall(folded(text)))


class Lexicon:
    def __init__(
        self,
        store: Store,
        videos: Iterable[tuple[str, NamedNode]],
        examples: Mapping[str, Collection[str]],
    ) -> None:
        """Gathers the phrases.

        Args:
            store: The ontologies, and the cameras with their places.
            videos: Each one's name and IRI.
            examples: By the IRI of a user's class, the built-in classes of one of its members.
        """
        self._store, self._examples = store, examples
        self._senses: defaultdict[Words, list[Sense]] = defaultdict(list)
        self._verbs: defaultdict[Words, list[Sense]] = defaultdict(list)
        self._spellings: dict[str, str] = {}
        for phrase, sense in GRAMMAR.items():
            self._senses[words_of(phrase)].append(sense)
        for phrase, sense in (*self._concepts(), *self._names(videos)):
            self._learn(phrase, sense)
        self.has_lines = bool(self._members(VK.Line))
        self._longest = max(map(len, self._senses))

    def longest_match(self, words: Sequence[str]) -> tuple[int, list[Sense]]:
        """How many of the first words make a known phrase, and what that may mean."""
        for count in range(min(len(words), self._longest), 0, -1):
            phrase = tuple(words[:count])
            for singular in _singulars(phrase[-1]):
                senses = self._senses.get((*phrase[:-1], singular), [])
                if singular != phrase[-1]:
                    senses = [each for each in senses if each.terms or each.role == "someone"]
                if senses:
                    return count, senses
            if senses := self._verbs.get(_stems(phrase), []):
                return count, senses
        return 0, []

    def suggest(self, prefix: str, limit: int) -> list[tuple[str, str]]:
        """Known phrases that begin so, shortest first, each with its role."""
        start = folded(prefix).strip()
        found = [phrase for phrase in self._spellings if folded(phrase).startswith(start)]
        found.sort(key=lambda phrase: (len(phrase), phrase))
        return [(phrase, self._spellings[phrase]) for phrase in found[:limit]]

    def _learn(self, phrase: str, sense: Sense) -> None:
        if (words := words_of(phrase)) and sense not in self._senses[words]:
            self._senses[words].append(sense)
            self._spellings[phrase] = sense.role  # names come last, and win
            if sense.role in _VERB_ROLES:
                self._verbs[_stems(words)].append(sense)

    def _concepts(self) -> Iterator[tuple[str, Sense]]:
        declared = {*self._members(OWL.Class), *self._subjects(RDFS.subClassOf)}
        for term in sorted({*declared, *self._subjects(VK.visual)}, key=str):
            lineage = self._lineage(term) or self._lineage_by_example(term)
            role = next((role for root, role in _ROOTS.items() if root in lineage), None)
            terms = self._members(term) if role == "zone class" else (term,)
            if role and term not in (VK.Scene, VK.Zone):
                yield from self._labelled(term, Sense(role, _short(term), terms, lineage))
        for colour in self._members(VK.Colour):
            yield from self._labelled(colour, Sense("colour", _short(colour), (colour,)))
        for garment in (VK.upperColour, VK.lowerColour):
            yield from self._labelled(garment, Sense("garment", _short(garment), (garment,)))
        for name in _RELATIONS:
            yield from self._labelled(VK[name], Sense("relation", name))

    def _names(self, videos: Iterable[tuple[str, NamedNode]]) -> Iterator[tuple[str, Sense]]:
        for role in ("zone", "line", "camera", "video"):
            by_name = defaultdict(list)
            members = self._members(VK[role.title()])
            named = ((label, term) for term in members for label in self._texts(term, RDFS.label))
            for label, term in videos if role == "video" else named:
                by_name[label].append(term)
            yield from ((name, Sense(role, name, tuple(terms))) for name, terms in by_name.items())
        for line in self._members(VK.Line):
            for name in self._texts(line, VK.forwardName, VK.backwardName):
                sense = Sense("crossing direction", name)
                yield name, sense
                point = GRAMMAR.get(folded(name), sense).name
                point = next((p for p, zh in COMPASS.items() if zh == name), point)
                alike = (p for p, each in GRAMMAR.items() if each == Sense("compass", point))
                yield from ((phrase, sense) for phrase in alike)

    def _labelled(self, term: NamedNode, sense: Sense) -> Iterator[tuple[str, Sense]]:
        labels = self._texts(term, RDFS.label, SKOS.prefLabel, SKOS.altLabel)
        if term not in VK or not labels:
            labels.append(spelt_out(local_name(term)))
        return ((label, sense) for label in labels)

    def _lineage(self, term: NamedNode) -> tuple[str, ...]:
        """Empty for a class that is not stated to lie under one that search knows."""
        found = [term]
        for each in found:
            found += [up for up in self._objects(each, RDFS.subClassOf) if up not in found]
        names = tuple(local_name(each) for each in found if each in VK)
        return names if _ROOTS.keys() & names else ()

    def _lineage_by_example(self, term: NamedNode) -> tuple[str, ...]:
        """A class with only a definition, or only a label, is whatever its members are."""
        for member, *_ in self._store.quads_for_pattern(None, RDF.type, term):
            types = self._objects(member, RDF.type)
            return tuple(root for root in _ROOTS if VK[root] in types)
        if term.value in self._examples:
            return tuple(root for root in _ROOTS if root in self._examples[term.value])
        defined = self._texts(term, VK.visual) or term not in VK
        is_ours = bool(self._texts(term, RDFS.label, SKOS.prefLabel, VK.visual))
        return ("Object",) if defined and is_ours else ()

    def _members(self, kind: NamedNode) -> tuple[NamedNode, ...]:
        return self._subjects(RDF.type, kind)

    def _subjects(
        self, predicate: NamedNode, value: NamedNode | None = None
    ) -> tuple[NamedNode, ...]:
        found = {quad.subject for quad in self._store.quads_for_pattern(None, predicate, value)}
        return tuple(sorted((each for each in found if isinstance(each, NamedNode)), key=str))

    def _objects(self, subject: NamedNode, predicate: NamedNode) -> list[NamedNode]:
        found = (quad.object for quad in self._store.quads_for_pattern(subject, predicate, None))
        return [each for each in found if isinstance(each, NamedNode)]

    def _texts(self, subject: NamedNode, *predicates: NamedNode) -> list[str]:
        quads = (q for p in predicates for q in self._store.quads_for_pattern(subject, p, None))
        return [quad.object.value for quad in quads if isinstance(quad.object, Literal)]


def _short(term: NamedNode) -> str:
    return f"vk:{local_name(term)}" if term in VK else str(term)


def _singulars(word: str) -> Iterator[str]:
    yield word
    if word.endswith("s") and len(word) > 3:
        yield from (word[:-1], word.removesuffix("es"), re.sub("ies$", "y", word))


def _stems(words: Words) -> Words:
    """So that "turned left" meets "turning left", and "stops" meets "stopped"."""
    irregular = {"ran": "run", "rode": "ride", "overtook": "overtake", "met": "meet"}
    stems = (_ENDINGS.sub("", irregular.get(word, word)) for word in words)
    return tuple(re.sub(r"(.)\1$", r"\1", re.sub("y$", "i", stem)).rstrip("e") for stem in stems)
