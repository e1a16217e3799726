"""`segment`: from a video file to a folder of masks. It needs no library."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from vidkg.core.records import Analysis, Shot
from vidkg.core.times import Gap
from vidkg.errors import VidkgError
from vidkg.graph import ontology
from vidkg.media import Frame, VideoInfo, plan_spans, probe, read_frames
from vidkg.models import ModelChoice, prepare
from vidkg.segmentation.labelling import label_taught, label_tracked, work_size
from vidkg.segmentation.output import LabelledFrame, Segmentation, replaceable_files, write_frames
from vidkg.segmentation.primary import MAIN_OBJECT, label_main_object
from vidkg.segmentation.teaching import read_lessons
from vidkg.storage.files import absolute
from vidkg.tracking.merge import merge_spans
from vidkg.tracking.settings import EFFORTS, Settings
from vidkg.tracking.span import analyse_span
from vidkg.tracking.stitching import stitch
from vidkg.vision.samples import take_samples
from vidkg.vision.shots import mark_shots

Progress = Callable[[float], None]  # given the share of the job done since its last call
TRACKING_SHARE = 0.35  # of the time that labelling by concept takes


def segment(
    video: str | Path,
    folder: str | Path,
    *,
    primary: bool = False,
    neural: bool = True,
    train: str | Path | None = None,
    train_video: str | Path | None = None,
    objects: bool = False,
    overlay: str | Path | None = None,
    models: ModelChoice | None = None,
    progress: Progress | None = None,
) -> Segmentation:
    """Writes 000001.png, ... for every frame: 0 for background, and one value for each concept.

    `primary` keeps the main object only, and with `neural=False` uses no pretrained model.
    `train` is a folder of label masks for frames of `train_video` (by default, of `video`) to
    learn from instead of tracks. `objects` also writes each pixel's object, and `overlay` an MP4.
    """
    if primary and train:
        raise VidkgError("--primary needs no training; leave out --train or --primary")
    if train_video and not train:
        raise VidkgError("--train-video needs --train, the folder of its masks")
    if not (neural or primary or train):
        raise VidkgError("without a neural model nothing names objects; add --primary or --train")
    info, folder = probe(absolute(video)), absolute(folder)
    teacher = probe(absolute(train_video)) if train_video else info
    overlay = _overlay_file(absolute(overlay), [info.path, teacher.path]) if overlay else None
    if train and absolute(train).resolve() == folder.resolve():
        raise VidkgError(f"{folder} holds the training masks; give -o another folder")
    replaceable_files(folder)
    models, report = models or ModelChoice(), progress or (lambda _: None)

    labelling_share = 1.0
    if primary:
        shots, gaps = find_shots(info)
        concepts, frames = [MAIN_OBJECT], label_main_object(info, shots, models if neural else None)
    elif train:
        lessons = read_lessons(
            absolute(train), teacher, work_size(info), sorted(ontology.classes())
        )
        shots, gaps = find_shots(info)
        concepts, frames = list(lessons[0].names[1:]), label_taught(info, shots, lessons)
    else:
        vocabulary = ontology.load_vocabulary()
        analysis = analyse(info, models, lambda share: report(TRACKING_SHARE * share))
        concepts, gaps = sorted(vocabulary.concepts), analysis.gaps
        labelling_share -= TRACKING_SHARE
        tracks = [track for track in stitch(analysis, vocabulary) if not track.doubtful]
        frames = label_tracked(info, analysis.shots, tracks)
    frames = _reported(frames, lambda share: report(labelling_share * share))
    return write_frames(frames, folder, info, concepts, gaps, objects=objects, overlay=overlay)


def analyse(info: VideoInfo, models: ModelChoice, progress: Progress) -> Analysis:
    """The same perception as in ingest."""
    prepare(models)

    def advance(seconds: float) -> None:
        progress(seconds / info.duration_s)

    settings, vocabulary = Settings(models), ontology.load_vocabulary()
    spans = plan_spans(info)
    return merge_spans(analyse_span(info, s, settings, vocabulary, advance).analysis for s in spans)


def find_shots(info: VideoInfo) -> tuple[list[Shot], tuple[Gap, ...]]:
    """Without a detector, and without telling whether the camera moves."""
    gaps: list[Gap] = []

    def frames() -> Iterator[Frame]:
        for item in read_frames(info):
            if isinstance(item, Gap):
                gaps.append(item)
            else:
                yield item

    marked = mark_shots(take_samples(frames(), EFFORTS["standard"].sample_interval_s))
    starts_s = [0.0, *(sample.time_s for sample, opening in marked if opening)]
    ends_s = [*starts_s[1:], info.duration_s]
    return [Shot(*both, True, "cut") for both in zip(starts_s, ends_s, strict=True)], tuple(gaps)


def _overlay_file(path: Path, sources: list[Path]) -> Path:
    if path.suffix.lower() != ".mp4":
        raise VidkgError(f"{path}: the overlay is an MP4 video; end its name with .mp4")
    if path.exists() and any(path.samefile(source) for source in sources):
        raise VidkgError(f"{path} is the footage itself; give --overlay another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _reported(frames: Iterable[LabelledFrame], progress: Progress) -> Iterator[LabelledFrame]:
    for labelled in frames:
        progress(1 / labelled.frame.info.frame_count)
        yield labelled
