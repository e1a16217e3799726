"""`vidkg segment`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.output import counted, say, tell

app = typer.Typer()


@app.command()
def segment(
    video: Annotated[Path, typer.Argument(metavar="VIDEO", readable=False, help="A video file.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the masks.")
    ],
    primary: Annotated[bool, typer.Option("--primary", help="The main object only.")] = False,
    no_neural: Annotated[
        bool, typer.Option("--no-neural", help="With --primary: use no pretrained model.")
    ] = False,
    overlay: Annotated[
        Path | None, typer.Option(metavar="FILE.mp4", help="Also write a video to look at.")
    ] = None,
    objects: Annotated[
        bool, typer.Option("--objects", help="Also number each pixel's object, in DIR/objects.")
    ] = False,
    train: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Learn from your masks of some frames, not from tracks."),
    ] = None,
    train_video: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The video that those masks are of. [default: VIDEO]"),
    ] = None,
    detector: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="The detector, by Hugging Face name or local folder."),
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, or a torch device such as cuda.")] = "cpu",
) -> None:
    """Label every pixel of every frame by concept. Needs no library.

    Writes 000001.png, ... with 0 for background, and legend.json, which names the other values.
    """
    from vidkg import segmentation
    from vidkg.cli.progress import IngestBar
    from vidkg.models import ModelChoice

    with IngestBar() as bar:
        bar.expect(1)

        def advance(share: float) -> None:
            bar.analysing(video)
            bar.advance(share)

        result = segmentation.segment(
            video,
            output,
            primary=primary,
            neural=not no_neural,
            train=train,
            train_video=train_video,
            objects=objects,
            overlay=overlay,
            models=ModelChoice(detector=detector or ModelChoice.detector, device=device),
            progress=advance,
        )
    for gap in result.gaps:
        tell(f"warning: no masks from {gap.start_s:.1f} s to {gap.end_s:.1f} s: {gap.reason}")
    found = ", ".join(f"{name} ({value})" for value, name in result.legend.items() if value)
    say(f"Wrote {counted(result.frame_count, 'mask')} to {output}: {found or 'only background'}")
