"""The graph: one thing's facts and picture, the ontology, and the named queries."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from vidkg.graph.resources import named_queries, query_description
from vidkg.reasoning.glossary import Term
from vidkg.web.site import TheSite
from vidkg.web.views.things import ThingPage, describe

router = APIRouter(tags=["Graph"])


@dataclass(frozen=True)
class NamedQuery:
    name: str
    description: str
    text: str


@router.get("/thing")
def thing(site: TheSite, iri: str) -> ThingPage:
    """The facts of an object, an event or anything else, and what links to it."""
    return describe(site.library, iri)


@router.get("/thumbnail", response_class=Response)
def thumbnail(site: TheSite, iri: str) -> Response:
    """A JPEG of an object, an event, a shot or a video."""
    if jpeg := site.library.thumbnail(iri):
        return Response(jpeg, media_type="image/jpeg")
    raise HTTPException(404, "no picture of it is stored")


@router.get("/ontology")
def ontology(site: TheSite) -> list[Term]:
    """Every class and property, with the number of its members or uses."""
    return site.remembered(site.library.ontology.show)


@router.get("/kinds")
def kinds(site: TheSite, parent: Literal["Object", "Event", "Zone"]) -> dict[str, str]:
    """The labels of a class and of those under it, by IRI."""
    return site.remembered(site.library.ontology.kinds, parent)


@router.get("/queries")
def queries() -> list[NamedQuery]:
    """The built-in queries. Run them at /sparql."""
    return [
        NamedQuery(name, query_description(file), file.read_text(encoding="utf-8"))
        for name, file in named_queries().items()
    ]
