"""`vidkg train`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidkg.cli.options import FormatOption, LibraryOption, open_library
from vidkg.cli.output import Format, counted, print_rows, print_table, say, tell

if TYPE_CHECKING:
    from collections.abc import Sequence

    from vidkg.learning.trainer import Training
    from vidkg.library import Library
    from vidkg.storage.learned import LearnedModel

app = typer.Typer(name="train", help="Learn tags and events from examples.")

COLUMNS = "name", "kind", "classes", "examples", "measure", "score", "trained_at"
MEASURES = {"tags": "micro-F1", "event": "average precision"}
CLASSES_SHOWN = 8

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]


class Features(StrEnum):
    both = "both"
    embedding = "embedding"
    supervector = "supervector"


@app.command()
def tags(
    labels: Annotated[Path, typer.Argument(metavar="CSV", help="Columns file, labels and time.")],
    name: Annotated[
        str | None, typer.Option(help="The model's name. [default: the CSV's name]")
    ] = None,
    features: Annotated[
        Features, typer.Option(case_sensitive=False, help="What it learns from.")
    ] = Features.both,
    library: LibraryOption = None,
) -> None:
    """Learn tags from labelled pictures. They are put on every keyframe."""
    from vidkg.cli.progress import StepsBar

    opened = open_library(library)
    with StepsBar() as steps:
        training = opened.learning.train_tags(labels, name, features.value, steps)
    model = training.model
    pictures = counted(model.facts["examples"], "picture")
    say(f"{_verb(training)} {model.name}: {counted(len(model.classes), 'tag')} from {pictures}")
    _report(opened, training)


@app.command()
def event(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of the event, such as Fight.")],
    examples: Annotated[
        Path | None,
        typer.Argument(
            metavar="CSV",
            help="Columns file, start, end and relevance. [default: only the corrections]",
        ),
    ] = None,
    library: LibraryOption = None,
) -> None:
    """Learn an event from example clips, and look for it."""
    from vidkg.cli.progress import StepsBar

    opened = open_library(library)
    with StepsBar() as steps:
        training = opened.learning.train_event(name, examples or (), steps)
    facts = training.model.facts
    relevances = "positive", "related", "negative"
    given = ", ".join(f"{facts.get(each, 0)} {each}" for each in relevances)
    origins = {
        "sampled from the library": facts["sampled"],
        "from corrections": facts["corrections"],
    }
    among = ", ".join(f"{number} {origin}" for origin, number in origins.items() if number)
    say(f"{_verb(training)} {training.model.name} from {given} examples{among and f' ({among})'}")
    if training.levels:
        rows = ([file, f"{a:.1f}", f"{b:.1f}", level] for file, a, b, level in training.levels)
        print_table(["related example", "start", "end", "level"], rows)
    _report(opened, training)


@app.command("list")
def list_models(format: FormatOption = Format.table, library: LibraryOption = None) -> None:
    """List the learned models."""
    models = open_library(library).learning.models()
    most = CLASSES_SHOWN if format == Format.table else None
    rows = (
        {
            **vars(model),
            **model.facts,
            "classes": _classes(model, most),
            "measure": MEASURES[model.kind],
        }
        | {"score": model.facts["score"] and round(model.facts["score"], 3)}
        for model in models
    )
    print_rows(rows, COLUMNS, format)


@app.command()
def remove(name: NameArgument, library: LibraryOption = None) -> None:
    """Remove a learned model and all that it found."""
    say(f"Removed {open_library(library).learning.remove(name).name}")


@app.command()
def copy(
    name: NameArgument,
    to: Annotated[Path, typer.Argument(metavar="OTHER_LIBRARY", help="Its folder.")],
    library: LibraryOption = None,
) -> None:
    """Copy a learned model to another library, and apply it there."""
    from vidkg.cli.progress import StepsBar

    other = open_library(to)
    with StepsBar() as steps:
        training = open_library(library).learning.copy(name, other, steps)
    say(f"Copied {training.model.name} to {other.folder.path}")
    _report(other, training)


@app.command()
def apply(library: LibraryOption = None) -> None:
    """Run the learned models on videos that they have not seen."""
    from vidkg.cli.progress import StepsBar

    with StepsBar() as steps:
        failures = open_library(library).learning.apply(steps)
    _warn(failures)
    if failures:
        raise typer.Exit(1)
    say("Every learned model has seen every video")


def _verb(training: "Training") -> str:
    return "Relearned" if training.replaced else "Learned"


def _classes(model: "LearnedModel", most: int | None) -> str:
    names = [f"vk:{name}" for name in model.classes.values()]
    shown = names[:most]
    return " ".join(shown) + f" and {len(names) - len(shown)} more" * (shown != names)


def _report(library: "Library", training: "Training") -> None:
    model = training.model
    if training.replaced:
        say(f"It replaced the earlier model named {model.name}, and what that had found")
    if (score := model.facts["score"]) is None:
        say("No cross-validated score: that needs examples of each kind from two or more videos")
    else:
        say(f"Cross-validated {MEASURES[model.kind]}: {score:.3f}")
    names = " ".join(f"vk:{name}" for name in model.classes.values())
    link, noun = ("a", "event") if model.kind == "event" else ("vk:tag", "tagged keyframe")
    pattern = f"VALUES ?class {{ {names} }} ?x {link} ?class"
    (row,) = library.query(f"SELECT (COUNT(DISTINCT ?x) AS ?n) {{ {pattern} }}")
    say(f"The library has {counted(row['n'], noun)} of {_classes(model, CLASSES_SHOWN)}")
    _warn(training.not_scanned)


def _warn(failures: "Sequence[str]") -> None:
    for line in failures:
        tell(f"warning: {line}")
