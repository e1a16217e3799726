"""`vidkg demo`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from vidkg.cli.options import LibraryOption, open_library
from vidkg.cli.output import Format, tell

if TYPE_CHECKING:
    from vidkg.library import Library

app = typer.Typer()

CAMERA = "demo"
QUESTIONS = {
    "What is in it?": """
        SELECT ?class (COUNT(*) AS ?objects) { ?o a vk:Object ; vk:class ?class }
        GROUP BY ?class ORDER BY DESC(?objects) ?class""",
    "Where are the cuts?": """
        SELECT ?start ?end ?cameraMoves {
          ?shot a vk:Shot ; vk:start ?start ; vk:end ?end ; vk:cameraMoves ?cameraMoves
        } ORDER BY ?start""",
    "Which vehicles stay longest? The ontology knows that cars and bicycles are vehicles.": """
        SELECT ?class ?start ?duration ?link {
          ?o a vk:Vehicle ; vk:class ?class ; vk:start ?start ; vk:duration ?duration ;
             vk:link ?link
        } ORDER BY DESC(?duration) ?start LIMIT 5""",
    "When is a person in view at the same time as a bicycle?": """
        SELECT DISTINCT (IF(?a > ?c, ?a, ?c) AS ?from) (IF(?b < ?d, ?b, ?d) AS ?until) {
          ?person a vk:Person ; vk:slot ?slot ; vk:start ?a ; vk:end ?b .
          ?bicycle a vk:Bicycle ; vk:slot ?slot ; vk:start ?c ; vk:end ?d .
          FILTER (?a < ?d && ?c < ?b)
        } ORDER BY ?from ?until LIMIT 5""",
}
SUGGESTIONS = (
    "search bicycle",
    "query 'SELECT * { ?person a vk:Person ; vk:start ?start }'",
    "export -o demo.ttl",
    "serve",
)


@app.command()
def demo(library: LibraryOption = None) -> None:
    """Index a sample street clip and show some answers."""
    from vidkg.cli.ingest_report import ingest_and_report
    from vidkg.cli.query import print_results
    from vidkg.media.sample import sample_clip

    opened = _demo_library(library)
    if ingest_and_report(opened, [sample_clip()], {"camera": CAMERA}).failed:
        raise typer.Exit(1)
    for question, query in QUESTIONS.items():
        print(f"\n{question}\n")
        with opened.results(query) as results:
            print_results(results, Format.table)
    is_default = opened.folder.path == open_library(None).folder.path
    where = "" if is_default else f" --library {shlex.quote(str(opened.folder.path))}"
    print(f"\nThe library is {opened.folder.path}. Try next:\n")
    program = "uv run vidkg" if "UV_RUN_RECURSION_DEPTH" in os.environ else "vidkg"
    for command in SUGGESTIONS:
        print(f"  {program} {command}{where}")
    print(f"  {program} ingest YOUR_VIDEO.mp4 --library my-library")


def remove_sample(library: "Library") -> None:
    """Once the user's own footage has come, the sample would only be counted among it."""
    names = [camera.name for camera in library.cameras()]
    if CAMERA in names and len(names) > 1:
        from vidkg.media.sample import sample_clip

        if sample := [video for video in library.videos(CAMERA) if video.path == sample_clip()]:
            library.remove(*sample)
            tell("Took the demo's clip out of this library, which now holds your own footage.")


def _demo_library(path: Path | None) -> "Library":
    """The usual one, unless the sample would then be counted among the user's own footage."""
    from platformdirs import user_cache_path

    library = open_library(path)
    cameras = library.cameras() if library.folder.exists() else []
    if path or all(camera.name == CAMERA for camera in cameras):
        return library
    tell(f"{library.folder.path} holds your own footage, so the demo uses a library of its own.")
    return open_library(user_cache_path("vidkg") / "demo-library")
