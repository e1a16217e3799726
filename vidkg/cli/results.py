"""Printing the results of a query."""

import sys

from pyoxigraph import (
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QueryTriples,
    RdfFormat,
    serialize,
)

from vidkg.cli.output import Format, print_table
from vidkg.exchange.csv_text import term_text, write_terms
from vidkg.graph.sparql import Results
from vidkg.graph.terms import PREFIXES


def print_results(results: Results, format: Format) -> None:
    """JSON and CSV are the W3C result formats. Triples are Turtle, JSON-LD or three columns."""
    sys.stdout.flush()
    if isinstance(results, QueryTriples):
        _print_triples(results, format)
    elif format == Format.json:
        results.serialize(sys.stdout.buffer, QueryResultsFormat.JSON)
        sys.stdout.buffer.write(b"\n")
    elif isinstance(results, QueryBoolean):
        print("true" if results else "false")
    else:
        header = [variable.value for variable in results.variables]
        if format == Format.csv:
            write_terms(sys.stdout, header, results)
        else:
            print_table(header, (map(_short, row) for row in results))


def _print_triples(triples: QueryTriples, format: Format) -> None:
    if format == Format.csv:
        write_terms(sys.stdout, ["subject", "predicate", "object"], triples)
    elif format == Format.json:
        serialize(triples, sys.stdout.buffer, RdfFormat.JSON_LD)
        sys.stdout.buffer.write(b"\n")
    else:
        serialize(triples, sys.stdout.buffer, RdfFormat.TURTLE, prefixes=PREFIXES)


def _short(term: object) -> object:
    if isinstance(term, NamedNode):
        for prefix, iri in PREFIXES.items():
            if term.value.startswith(iri):
                return f"{prefix}:{term.value.removeprefix(iri)}"
    return term_text(term)
