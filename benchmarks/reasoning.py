"""How long a new concept takes to reach a library of 100,000 tracks, and agreement with HermiT.

    python -m benchmarks.reasoning [--library DIR] [--tracks N]

The library is built first unless DIR already holds it. Each concept's members are checked against
a SPARQL query that asks the same, whose time is the yardstick.
"""

import argparse
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import VIDKG, timed
from benchmarks.large_library import CAMERA, SHOULDER, large_library
from tests.reasoning.worlds import (
    HEADER,
    MY,
    RandomOntology,
    World,
    both,
    defined,
    some,
    triples_of,
    within,
)
from vidkg import Library
from vidkg.errors import VidkgError
from vidkg.reasoning.checking import HermitFailed, java_is_installed, run_hermit

SEEDS = 200
PER_HERMIT_RUN = 8


def longer_than(seconds: float) -> str:
    return some("vk:duration", within(minExclusive=seconds))


BY_TRUCK = some("vk:participant", "vk:Truck")
CONCEPTS = {  # the definition of :X, and a pattern that finds the same members
    "truck stop over 60 s in a zone": (
        defined(
            ":X", both("vk:Stop", BY_TRUCK, some("vk:zone", "vk:NoStoppingZone"), longer_than(60))
        ),
        """?x a vk:Stop ; vk:participant [ a vk:Truck ] ; vk:zone [ a vk:NoStoppingZone ] ;
        vk:duration ?s FILTER (?s > 60)""",
    ),
    "every vehicle, by duration": (
        defined(":X", both("vk:Vehicle", longer_than(1))),
        "?x a vk:Vehicle ; vk:duration ?s FILTER (?s > 1)",
    ),
    "through an inverse property": (
        ":in owl:inverseOf vk:participant ." + defined(":X", some(":in", "vk:Stop")),
        "[] a vk:Stop ; vk:participant ?x",
    ),
    "a rule over every truck": (
        ':X vk:rule "CONSTRUCT { [] a :X ; :of ?truck } { ?truck a vk:Truck }" .',
        "?x a vk:Truck",
    ),
}


def count(library: Library, pattern: str) -> int:
    return library.query(f"SELECT (COUNT(DISTINCT ?x) AS ?n) {{ {pattern} }}")[0]["n"]


def time_concepts(library: Library, file: Path) -> None:
    where = ["--library", library.folder.path]
    print("| Concept | Members | Add, s | Remove, s | Add / one query |\n|---|---|---|---|---|")
    for name, (axioms, pattern) in CONCEPTS.items():
        started = time.perf_counter()
        expected = count(library, pattern)
        query_s = time.perf_counter() - started
        file.write_text(HEADER + axioms, encoding="utf-8")
        add_s = timed([*VIDKG, "ontology", "add", file, *where])
        assert count(library, f"?x a <{MY}X>") == expected > 0
        remove_s = timed([*VIDKG, "ontology", "remove", file, *where])
        print(f"| {name} | {expected:,} | {add_s:.1f} | {remove_s:.1f} | {add_s / query_s:.0f} |")


def agreement(hard: bool) -> str:
    accepted = []
    for seed in range(SEEDS):
        ontology = RandomOntology(seed, hard, disjoint=seed % 2)
        with suppress(VidkgError):
            accepted.append((ontology, World(v=ontology.facts).add(ontology.axioms)))
    found = missed = wrong = unjudged = inconsistent = 0
    batches = [accepted[at : at + PER_HERMIT_RUN] for at in range(0, len(accepted), PER_HERMIT_RUN)]
    for batch in batches:
        try:
            verdict = run_hermit(triples_of("".join(o.axioms + o.facts for o, _ in batch)), 10)
        except HermitFailed:
            verdict = None
        if verdict and verdict.consistent:
            for ontology, world in batch:
                classes = set(ontology.nodes(ontology.classes))
                for node in ontology.nodes(ontology.individuals):
                    ours, theirs = (each.classes_of(node) & classes for each in (world, verdict))
                    found += len(ours & theirs)
                    missed += len(theirs - ours)
                    wrong += len(ours - theirs)
        elif len(batch) > 1:
            batches += ([one] for one in batch)
        else:
            unjudged += verdict is None
            inconsistent += verdict is not None
    return f"{len(accepted)} | {found:,} | {missed} | {wrong} | {inconsistent} | {unjudged}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path)
    parser.add_argument("--tracks", type=int, default=100_000)
    parser.add_argument("--only", choices=["speed", "agreement"])
    arguments = parser.parse_args()
    if arguments.only != "agreement":
        with TemporaryDirectory() as scratch:
            library = large_library(arguments.library or Path(scratch) / "large", arguments.tracks)
            library.camera(CAMERA).add_zone("shoulder", SHOULDER, "NoStoppingZone")
            time_concepts(library, Path(scratch) / "concept.ttl")
    if arguments.only != "speed" and java_is_installed():
        print("\n| Conclusions | Ontologies | Same | Missed | Wrong | Clashes missed | Unjudged |")
        print("|---|---|---|---|---|---|---|")
        print(f"| without unions or hasValue | {agreement(hard=False)} |")
        print(f"| with them | {agreement(hard=True)} |")


if __name__ == "__main__":
    main()
