"""`vidkg correct`."""

from typing import TYPE_CHECKING, Annotated

import typer

from vidkg.cli.options import FormatOption, LibraryOption, open_library
from vidkg.cli.output import Format, print_rows, say

if TYPE_CHECKING:
    from vidkg.editing.corrections import ListedCorrection
    from vidkg.storage.corrections import Correction

app = typer.Typer(
    name="correct", help="Correct objects and events. Corrections outrank the models."
)

COLUMNS = "id", "action", "what", "video", "start", "end", "subject", "status", "author", "made_at"

ObjectArgument = Annotated[str, typer.Argument(metavar="IRI", help="An object.")]
EitherArgument = Annotated[str, typer.Argument(metavar="IRI", help="An object or an event.")]
AuthorOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who says so. [default: this account's name]")
]


@app.command()
def relabel(
    iri: ObjectArgument,
    concept: Annotated[str, typer.Argument(metavar="CLASS", help="Such as van, or one of yours.")],
    author: AuthorOption = None,
    library: LibraryOption = None,
) -> None:
    """Give an object another class."""
    _report(open_library(library).corrections.relabel(iri, concept, author))


@app.command()
def reject(iri: EitherArgument, author: AuthorOption = None, library: LibraryOption = None) -> None:
    """Take a false object or event out of every answer."""
    _report(open_library(library).corrections.reject(iri, author))


@app.command()
def confirm(
    iri: EitherArgument, author: AuthorOption = None, library: LibraryOption = None
) -> None:
    """Say that a doubtful object, or an event, is real."""
    _report(open_library(library).corrections.confirm(iri, author))


@app.command()
def merge(
    objects: Annotated[list[str], typer.Argument(metavar="IRI", help="Two or more objects.")],
    author: AuthorOption = None,
    library: LibraryOption = None,
) -> None:
    """Make several objects of one camera one."""
    _report(open_library(library).corrections.merge(*objects, author=author))


@app.command()
def split(
    iri: ObjectArgument,
    at: Annotated[str, typer.Argument(metavar="TIME", help="In its video, as 83.5 or 1:23.5.")],
    author: AuthorOption = None,
    library: LibraryOption = None,
) -> None:
    """Make two objects of a track that changed its subject."""
    from vidkg.core.times import parse_offset

    _report(open_library(library).corrections.split(iri, parse_offset(at), author))


@app.command()
def note(
    iri: Annotated[str, typer.Argument(metavar="IRI", help="An object, an event or a video.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The note.")],
    author: AuthorOption = None,
    library: LibraryOption = None,
) -> None:
    """Add a note."""
    _report(open_library(library).corrections.note(iri, text, author))


@app.command("list")
def list_corrections(format: FormatOption = Format.table, library: LibraryOption = None) -> None:
    """List the corrections, and what each now applies to."""
    print_rows(map(_row, open_library(library).corrections.all()), COLUMNS, format)


@app.command()
def undo(
    id: Annotated[str | None, typer.Argument(help="[default: the latest correction]")] = None,
    library: LibraryOption = None,
) -> None:
    """Withdraw a correction."""
    undone = open_library(library).corrections.undo(id)
    say(f"Undid {undone.id}: {undone.action} {_what(undone)}")


def _report(correction: "Correction") -> None:
    say(f"Recorded {correction.id}: {correction.action} {_what(correction)}")


def _what(correction: "Correction") -> str:
    details = correction.details
    match correction.action:
        case "note":
            return str(details["text"])
        case "relabel":
            return f"as {details['class'].replace('#', '/').rpartition('/')[2]}"
        case "split":
            return f"at {details['at_s']:g} s"
        case "merge":
            return f"{len({anchor.subject for anchor in correction.anchors})} objects"
    return str(details.get("kind", "object"))


def _row(listed: "ListedCorrection") -> dict[str, object]:
    correction, anchor = listed.correction, listed.correction.anchors[0]
    applied = listed.subjects or correction.action == "reject"
    status = "applied" if applied else "subject not found"
    return vars(correction) | {
        "what": _what(correction),
        "video": listed.video or anchor.video_id,
        "start": round(anchor.start_s, 3),
        "end": round(anchor.end_s, 3),
        "subject": " ".join(listed.subjects),
        "status": status if listed.video else "video removed",
        "made_at": correction.made_at.astimezone().replace(microsecond=0),
    }
