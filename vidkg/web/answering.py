"""Answering a query, in one of the processes of `workers`."""

import codecs
import faulthandler
import io
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TextIO, cast

from pyoxigraph import QueryBoolean, QueryResultsFormat, QueryTriples, RdfFormat, serialize

from vidkg.errors import VidkgError
from vidkg.export.csv_text import write_terms
from vidkg.graph.sparql import Dataset, Query, Results
from vidkg.graph.terms import PREFIXES
from vidkg.library import Library

MB = 1_000_000
NICENESS = 5  # pages and playback come first
ORPHANED_AFTER_S = 10.0  # past the time limit, when the server would have killed it


@dataclass(frozen=True)
class Limits:
    time_s: float = 30.0
    result_mb: float = 100.0
    memory_mb: float = 3000.0  # of one query's process, which may hold the text encoder
    at_once: int = 8
    kept_idle: int = 2


@dataclass(frozen=True)
class Question:
    text: str
    default_graphs: list[str]
    named_graphs: list[str]
    table_type: str | None  # the media type for SELECT and ASK; None if the client takes none
    graph_type: str | None  # for CONSTRUCT and DESCRIBE


@dataclass(frozen=True)
class Answer:
    status: int  # of HTTP
    media_type: str
    body: bytes

    @classmethod
    def refusal(cls, status: int, reason: str) -> "Answer":
        return cls(status, "text/plain", f"{reason}\n".encode(errors="replace"))


class _TooLarge(Exception):
    pass


class _Bounded(io.BytesIO):
    def __init__(self, limit_bytes: float) -> None:
        self._limit_bytes = limit_bytes

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._limit_bytes:
            raise _TooLarge
        return super().write(data)


_library = cache(Library)


def answer(path: Path, question: Question, limits: Limits) -> Answer:
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, 0, max(NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
    # This timer runs outside the interpreter, so it fires whatever Oxigraph is doing.
    faulthandler.dump_traceback_later(limits.time_s + ORPHANED_AFTER_S, exit=True)
    try:
        return _answer(_library(path), question, limits)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _answer(library: Library, question: Question, limits: Limits) -> Answer:
    dataset = Dataset(question.default_graphs, question.named_graphs)
    query = Query(question.text, dataset if any(dataset) else None)
    output = _Bounded(limits.result_mb * MB)
    try:
        with library.results(query) as results:
            is_graph = isinstance(results, QueryTriples)
            media_type = question.graph_type if is_graph else question.table_type
            if media_type is None:
                example = "text/turtle" if is_graph else "application/sparql-results+json"
                return Answer.refusal(406, f"no accepted format fits this query; accept {example}")
            _write(results, media_type, output)
    except _TooLarge:
        return Answer.refusal(
            413,
            f"the query was stopped at the size limit of {limits.result_mb:,g} MB; "
            "add a LIMIT, or serve with a larger --query-size",
        )
    except VidkgError as error:
        return Answer.refusal(400, str(error))
    except RuntimeError as error:  # Oxigraph evaluates as it is read
        return Answer.refusal(400, f"the query cannot be run: {error}")
    return Answer(200, media_type, output.getvalue())


def _write(results: Results, media_type: str, output: io.BytesIO) -> None:
    if isinstance(results, QueryTriples):
        serialize(results, output, RdfFormat.from_media_type(media_type), prefixes=PREFIXES)
    elif media_type == "text/csv" and not isinstance(results, QueryBoolean):
        header = [variable.value for variable in results.variables]
        write_terms(cast(TextIO, codecs.getwriter("utf-8")(output)), header, results)
    else:
        results.serialize(output, QueryResultsFormat.from_media_type(media_type))
