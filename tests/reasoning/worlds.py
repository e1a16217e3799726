"""Small graphs written in Turtle, reasoned over without a library."""

import random

from pyoxigraph import NamedNode, RdfFormat, Store, parse

from vidkg.graph import iris
from vidkg.graph.terms import PREFIXES, RDF, local_name
from vidkg.reasoning.documents import Document, documents_of
from vidkg.reasoning.inference import infer
from vidkg.reasoning.program import Program

MY = "http://example.org/my#"
HEADER = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in {**PREFIXES, "": MY}.items())


def triples_of(turtle):
    return [quad.triple for quad in parse(HEADER + turtle, RdfFormat.TURTLE)]


def document(turtle, name="mine"):
    return Document.of(name, triples_of(turtle))


def some(property, filler):
    return f"[ a owl:Restriction ; owl:onProperty {property} ; owl:someValuesFrom {filler} ]"


def value(property, term):
    return f"[ a owl:Restriction ; owl:onProperty {property} ; owl:hasValue {term} ]"


def both(*parts):
    return f"[ a owl:Class ; owl:intersectionOf ( {' '.join(parts)} ) ]"


def either(*parts):
    return f"[ a owl:Class ; owl:unionOf ( {' '.join(parts)} ) ]"


def within(datatype="decimal", **facets):
    limits = " ".join(f"[ xsd:{facet} {bound} ]" for facet, bound in facets.items())
    return f"[ a rdfs:Datatype ; owl:onDatatype xsd:{datatype} ; owl:withRestrictions ({limits}) ]"


def defined(name, expression):
    return f"{name} a owl:Class ; owl:equivalentClass {expression} .\n"


class World:
    def __init__(self, **videos):
        self.store = Store()
        self.ontologies = {}
        for name, turtle in videos.items():
            self.observe(name, turtle)
        self.update()

    def observe(self, video, turtle):
        self.store.load(HEADER + turtle, RdfFormat.TURTLE, to_graph=iris.video(video))

    def add(self, turtle, name="mine"):
        self.ontologies[name] = document(turtle, name).ntriples
        return self.update()

    def update(self, *videos):
        program = Program(documents_of(self.ontologies))
        infer(self.store, program, [iris.video(name) for name in videos])
        return self

    def query(self, text):
        prefixes = {**PREFIXES, "": MY}
        return self.store.query(text, prefixes=prefixes, use_default_graph_as_union=True)

    def members(self, name):
        return sorted(local_name(row[0]) for row in self.query(f"SELECT ?x {{ ?x a {name} }}"))

    def holds(self, pattern):
        return bool(self.query(f"ASK {{ {pattern} }}"))

    def classes_of(self, node):
        return {quad.object for quad in self.store.quads_for_pattern(node, RDF.type, None)}


class RandomOntology:
    """Axioms and facts in a namespace of their own, so that HermiT can take many in one run."""

    def __init__(self, seed, hard=False, disjoint=1):
        self._random = random.Random(seed)
        self._hard = hard  # whether unions and hasValue may also be conclusions

        def names(letter, count):
            return [f"<http://example.org/{seed}#{letter}{number}>" for number in range(count)]

        self.classes, self.links, self.numbers = names("C", 8), names("p", 4), names("d", 2)
        self.individuals = names("i", 8)
        declared = {"Class": self.classes, "ObjectProperty": self.links}
        declared["DatatypeProperty"] = self.numbers
        lines = [f"{name} a owl:{kind}" for kind, terms in declared.items() for name in terms]
        lines += [self._axiom() for _ in range(10)]
        lines += [" owl:disjointWith ".join(self._pair(self.classes)) for _ in range(disjoint)]
        self.axioms = " .\n".join(lines) + " .\n"
        facts = [f"{name} a owl:NamedIndividual" for name in self.individuals]
        self.facts = " .\n".join(facts + [self._fact() for _ in range(20)]) + " .\n"

    @staticmethod
    def nodes(names):
        return [NamedNode(name[1:-1]) for name in names]

    def _pair(self, names):
        return self._random.sample(names, 2)

    def _axiom(self):
        pick, anything = self._random.choice, self._hard
        name, link = pick(self.classes), pick(self.links)
        return pick(
            [
                f"{self._expression(2, anything=True)} rdfs:subClassOf {name}",
                f"{self._expression(2, anything=True)} rdfs:subClassOf {name}",
                f"{name} rdfs:subClassOf {self._expression(1, anything)}",
                f"{name} owl:equivalentClass {self._expression(2, anything)}",
                f"{name} owl:equivalentClass {self._expression(2, anything)}",
                f"{link} rdfs:{pick(['domain', 'range'])} {name}",
                pick([" rdfs:subPropertyOf ", " owl:inverseOf "]).join(self._pair(self.links)),
            ]
        )

    def _expression(self, depth, anything):
        pick = self._random.choice
        form = pick(["name", "both", "both", "some", "some", "number", "value", "either"])
        if depth == 0 or form == "name" or (form in ("either", "value") and not anything):
            return pick(self.classes)
        if form == "number":
            facet = pick(["minInclusive", "minExclusive", "maxInclusive", "maxExclusive"])
            return some(pick(self.numbers), within(**{facet: f"{pick(range(5))}.0"}))
        if form == "value":
            return value(pick(self.links), pick(self.individuals))
        first, second = (self._expression(depth - 1, anything) for _ in range(2))
        if form == "some":
            link = pick(self.links)
            return some(pick([link, link, f"[ owl:inverseOf {link} ]"]), first)
        return (both if form == "both" else either)(first, second)

    def _fact(self):
        pick = self._random.choice
        return f"{pick(self.individuals)} " + pick(
            [
                f"a {pick(self.classes)}",
                f"{pick(self.links)} {pick(self.individuals)}",
                f"{pick(self.links)} {pick(self.individuals)}",
                f"{pick(self.numbers)} {pick(range(5))}.0",
            ]
        )
