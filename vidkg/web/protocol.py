"""`/sparql`: the query operation of the SPARQL 1.1 Protocol, and its service description."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from mimeparse import best_match
from pyoxigraph import BlankNode, NamedNode, QueryResultsFormat, RdfFormat, Triple, serialize

from vidkg.graph.terms import RDF, VK, Namespace
from vidkg.web.answering import Answer, Question
from vidkg.web.site import Site, TheSite

SD = Namespace("http://www.w3.org/ns/sparql-service-description#")

# The first of each is the default.
TABLE_TYPES = (
    "application/sparql-results+json",
    "application/sparql-results+xml",
    "text/csv",
    "text/tab-separated-values",
    "application/json",
    "application/xml",
)
GRAPH_TYPES = (
    "text/turtle",
    "application/n-triples",
    "application/rdf+xml",
    "application/ld+json",
    "application/n-quads",
    "application/trig",
    "application/json",
    "application/xml",
)
_FORM, _DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"
_READ_ONLY = "this endpoint is read-only; change the graph with `vidkg correct` or `vidkg ontology`"

router = APIRouter(tags=["SPARQL"])


@router.get(
    "/sparql",
    summary="Run a query, or describe the service",
    openapi_extra={"parameters": [{"name": "query", "in": "query", "schema": {"type": "string"}}]},
)
async def get(request: Request, site: TheSite) -> Response:
    """Runs a query or, with none, describes the service. The Accept header chooses the format."""
    accept = request.headers.get("accept", "")
    if request.scope["query_string"]:
        return _response(await _answer(request, site, request.scope["query_string"], None))
    if preferred(accept, (*GRAPH_TYPES, "text/html")) == "text/html":
        return RedirectResponse("/query", 303)
    media_type = preferred(accept, GRAPH_TYPES) or GRAPH_TYPES[0]
    format = RdfFormat.from_media_type(media_type)
    body = serialize(_description(str(request.url)), None, format, prefixes={"sd": str(SD)})
    return _response(Answer(200, media_type, body or b""))


@router.post("/sparql", summary="Run a query")
async def post(request: Request, site: TheSite) -> Response:
    """Runs a query. The body is the query, as application/sparql-query, or a form with `query`."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    in_url, body = request.scope["query_string"], await request.body()
    if kind == _FORM:
        return _response(await _answer(request, site, in_url + b"&" + body, None))
    if kind == _DIRECT:
        return _response(await _answer(request, site, in_url, body))
    if kind == "application/sparql-update":
        return _response(Answer.refusal(403, _READ_ONLY))
    return _response(Answer.refusal(415, f"send the query as {_DIRECT} or {_FORM}"))


def preferred(accept: str, offered: Sequence[str]) -> str | None:
    """Returns the offered media type that an Accept header likes best, if it can be read."""
    with suppress(ValueError):  # of equals, the last wins
        return best_match(offered[::-1], accept.strip().lower() or "*/*") or None
    return None


async def _answer(request: Request, site: Site, form: bytes, direct: bytes | None) -> Answer:
    try:
        fields: Mapping[str, list[str]] = parse_qs(form.decode(), errors="strict")
        texts = [*fields.get("query", []), *([direct.decode("utf-8-sig")] if direct else [])]
    except UnicodeDecodeError:
        return Answer.refusal(400, "the request is not UTF-8; encode the query so")
    if "update" in fields:
        return Answer.refusal(403, _READ_ONLY)
    if len(texts) != 1:
        return Answer.refusal(400, f"a request takes one query, and this has {len(texts)}")
    accept = request.headers.get("accept", "")
    question = Question(
        texts[0],
        fields.get("default-graph-uri", []),
        fields.get("named-graph-uri", []),
        preferred(accept, TABLE_TYPES),
        preferred(accept, GRAPH_TYPES),
    )
    await run_in_threadpool(site.complete_graph)  # which must not fall under the query's time limit
    return await site.workers.ask(question, request.is_disconnected)


def _response(answer: Answer) -> Response:
    return Response(answer.body, answer.status, {"Vary": "Accept"}, answer.media_type)


def _description(url: str) -> list[Triple]:
    formats = [*map(QueryResultsFormat.from_media_type, TABLE_TYPES)]
    syntaxes = [*map(RdfFormat.from_media_type, GRAPH_TYPES)]
    offered = {each.iri for each in formats if each} | {each.iri for each in syntaxes if each}
    facts = [
        (RDF.type, SD.Service),
        (SD.endpoint, NamedNode(url)),
        (SD.supportedLanguage, SD.SPARQL11Query),
        (SD.feature, SD.UnionDefaultGraph),
        (SD.extensionFunction, VK.similarity),
        *((SD.resultFormat, NamedNode(iri)) for iri in sorted(offered)),
    ]
    return [Triple(BlankNode("service"), name, value) for name, value in facts]
