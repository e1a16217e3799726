"""Running a user's SPARQL: read-only, with no network, and with errors that help."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pyoxigraph import (
    Literal,
    NamedNode,
    QueryBoolean,
    QuerySolutions,
    QueryTriples,
    Store,
)

from vidkg.core.times import ALWAYS
from vidkg.errors import VidkgError, noticing_damage
from vidkg.graph import iris
from vidkg.graph.resources import named_queries
from vidkg.graph.syntax import (
    MAX_LENGTH,
    UPDATE_WORDS,
    check_query,
    names_graphs,
    plain_spaces,
    tokens,
    vk_names,
)
from vidkg.graph.terms import PREFIXES, RDFS, SKOS, VK, XSD, local_name
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Portion, Selection

Results = QuerySolutions | QueryBoolean | QueryTriples
Functions = dict[NamedNode, Callable[..., Any]]

_FIRST_WORDS = {"SELECT", "ASK", "CONSTRUCT", "DESCRIBE", "PREFIX", "BASE", *UPDATE_WORDS}
_CONVERTERS: dict[NamedNode, Callable[[str], object]] = {
    XSD.integer: int,
    XSD.decimal: float,
    XSD.double: float,
    XSD["float"]: float,
    XSD.boolean: lambda text: text in ("true", "1"),
    XSD.dateTime: datetime.fromisoformat,
}

_MARK = re.compile(r"\{[ \t]*#[ \t]*limited\b(?::[ \t]*(\?\w+))?")
_FAR_S = 1e9  # stands for no limit


class Dataset(NamedTuple):
    """Graphs by IRI, in place of a query's FROM and FROM NAMED."""

    default_graphs: Sequence[str]
    named_graphs: Sequence[str]


class Query(NamedTuple):
    """Text that is never taken for the name of a file."""

    text: str
    dataset: Dataset | None = None


def query_text(query: str | Path) -> str:
    """The SPARQL itself, given as text, as the name of a built-in query or as a file."""
    named, text = named_queries(), str(query)
    if isinstance(query, str) and query in named:
        return named[query].read_text(encoding="utf-8")
    if os.path.exists(text) and not Path(text).is_dir():  # noqa: PTH110 (Path's raises on long text)
        with Path(text).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_LENGTH + 1)
    first, *rest = text.split(maxsplit=1) or [""]
    if isinstance(query, str) and (
        "{" in text or "<" in text or (rest and first.upper() in _FIRST_WORDS)
    ):
        return text
    close = get_close_matches(Path(text[:80]).stem.lower(), named, n=1)
    hint = f"did you mean {close[0]}?" if close else "`vidkg query --list` shows the names"
    raise VidkgError(f"{text[:80]!r} is not SPARQL, a file or a named query; {hint}")


def calls_similarity(text: str) -> bool:
    """Whether a name in the query, and not a comment or a string, may be vk:similarity."""
    names = (each[0] for each in tokens(text) if not each[0].startswith(("#", '"', "'")))
    return "similarity" in text and any("similarity" in name for name in names)


def run_query(
    store: Store, text: str, functions: Functions | None = None, dataset: Dataset | None = None
) -> Results:
    text = plain_spaces(text.encode(errors="replace").decode())  # a terminal's may be invalid
    check_query(text)
    for name in dict.fromkeys(vk_names(text)):
        check_term(store, name)
    # Oxigraph ignores FROM while the default graph is the union of all graphs.
    union = dataset is None and not names_graphs(text)
    try:
        with noticing_damage():
            return store.query(
                text,
                prefixes=PREFIXES,
                use_default_graph_as_union=union,
                custom_functions=functions,
                default_graph=dataset and _graphs(dataset.default_graphs),
                named_graphs=dataset and _graphs(dataset.named_graphs),
            )
    except RuntimeError as error:
        raise VidkgError(f"the query cannot be run: {error}") from None


def _graphs(iris: Sequence[str]) -> list[Any]:
    try:
        return [NamedNode(iri) for iri in iris]
    except ValueError as error:
        raise VidkgError(f"a graph is named by its whole IRI ({error})") from None


def python_results(results: Results) -> bool | list[dict[str, Any]] | list[tuple[Any, ...]]:
    if isinstance(results, QueryBoolean):
        return bool(results)
    if isinstance(results, QueryTriples):
        return [tuple(map(python_value, triple)) for triple in results]
    names = [variable.value for variable in results.variables]
    return [dict(zip(names, map(python_value, row), strict=True)) for row in results]


def python_value(term: object) -> Any:
    """Numbers, truth values and times as such; IRIs and other literals as text."""
    if isinstance(term, Literal):
        try:
            return _CONVERTERS.get(term.datatype, str)(term.value)
        except ValueError:
            return term.value
    if isinstance(term, NamedNode):
        return term.value
    return None if term is None else str(term)


def check_term(store: Store, name: str) -> None:
    """A misspelt vk: term would silently match nothing."""
    if next(store.quads_for_pattern(VK[name], None, None), None) is None:
        meant = " or ".join(f"vk:{term}" for term in _terms_like(store, name))
        hint = f"did you mean {meant}?" if meant else "`vidkg ontology show` lists the terms"
        raise VidkgError(f"vk:{name} is not in the ontology; {hint}")


def _terms_like(store: Store, name: str) -> list[str]:
    """By spelling, label or synonym."""
    terms = defaultdict(set)
    for predicate in (RDFS.label, SKOS.altLabel):
        for subject, _, label, _ in store.quads_for_pattern(None, predicate, None):
            if subject in VK:
                term = local_name(subject)
                for word in (term, label.value):
                    terms[word.casefold().replace(" ", "")].add(term)
    close = get_close_matches(name.casefold(), terms, n=1, cutoff=0.7)
    return sorted(terms[close[0]])[:3] if close else []


def limited_to(folder: LibraryFolder, selection: Selection, text: str) -> str:
    if selection.is_everything:
        return text
    with folder.reading() as catalogue:
        return limited(text, selection.portions(catalogue))


def limited(text: str, portions: Sequence[Portion]) -> str:
    """Limits a query to some footage. It stays standard SPARQL, and each line keeps its number.

    A group that opens with `{ # limited` is matched only in the graphs of the chosen videos. The
    rest of the query sees everything, so a car that began in an earlier file keeps its class. With
    `# limited: ?thing`, that thing must also start inside the time range.
    """
    braces = {token.start() for token in tokens(text) if token[0] == "{"}
    numbers = count()

    def rewritten(mark: re.Match[str]) -> str:
        if mark.start() not in braces:  # inside a string or a comment
            return mark[0]
        return f"{_opening(portions, f'?vidkg{next(numbers)}', mark[1])} #"

    result = _MARK.sub(rewritten, text)
    if result == text:
        raise VidkgError(
            "the query does not say which patterns a camera, video or time limits; put them in a "
            "group that opens with `{ # limited`, as the named queries do"
        )
    if len(result) > MAX_LENGTH:
        raise VidkgError(
            f"{len(portions):,} videos are too many to limit a query to; shorten the time range"
        )
    return result


def _opening(portions: Sequence[Portion], name: str, thing: str | None) -> str:
    if thing is None or all(each.interval == ALWAYS for each in portions):
        graphs = " ".join(str(iris.video(each.video.id)) for each in portions)
        return f"VALUES {name} {{ {graphs} }} GRAPH {name} {{"
    rows = " ".join(
        f"({iris.video(video.id)} {max(from_s, 0):.3f} {min(until_s, _FAR_S):.3f})"
        for video, (from_s, until_s) in portions
    )
    return (
        f"VALUES ({name} {name}from {name}until) {{ {rows} }} "
        f"FILTER ({name}at >= {name}from && {name}at < {name}until) "
        f"GRAPH {name} {{ {thing} {VK.start} {name}at ."
    )
