"""A library's learned models: `Library.learning`, and `vidkg train`."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from vidkg.errors import NameTaken, VidkgError
from vidkg.indexing.index import Index
from vidkg.learning import concepts
from vidkg.learning.arrays import packed, unpacked, within
from vidkg.learning.examples import Example, Labelled, read_examples, read_labelled
from vidkg.learning.forgetting import forget_removed_examples, loaded, store_refitted
from vidkg.learning.progress import Steps
from vidkg.storage import learned
from vidkg.storage.catalogue import checked_name
from vidkg.storage.corrections import read_corrections
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.files import fingerprint, printable
from vidkg.storage.learned import Findings, Kind, LearnedModel, Origin, origins_of
from vidkg.storage.tombstones import is_buried

if TYPE_CHECKING:  # they bring scikit-learn and the decoder, which a listing does without
    from vidkg.learning.events.model import EventModel
    from vidkg.learning.events.training import Clip
    from vidkg.learning.features.words import Codebook
    from vidkg.learning.tags.model import TagModel

AMPLE_CODEBOOK_CLIPS = 40

FileName = str | os.PathLike[str]


class Level(NamedTuple):
    """What training made of a related example."""

    file: str
    start_s: float
    end_s: float
    level: str


@dataclass(frozen=True)
class Training:
    model: LearnedModel
    replaced: bool
    levels: tuple[Level, ...] = ()
    not_scanned: tuple[str, ...] = ()  # lines that name the videos and the causes


class HasLearning(Protocol):
    """A `Library`."""

    @property
    def learning(self) -> "Learning": ...


class Learning:
    """Learned tags and events. A model applies at once to all footage, and to what comes later.

    With `replace=False`, a name that is taken raises `NameTaken`. `progress` is told each step.

    Example:
        print(library.learning.train_event("Fight", "examples.csv").model.facts["score"])
    """

    def __init__(self, index: Index) -> None:
        self._index = index
        self._folder = index.folder

    def train_tags(
        self,
        examples: FileName | Iterable[Labelled],
        name: str | None = None,
        features: str = "both",
        progress: Steps | None = None,
        replace: bool = True,
    ) -> Training:
        """Learns tags from labelled pictures, and puts them on every keyframe.

        Args:
            examples: A CSV file with the columns file, labels and time, or the same as records.
            name: By default the file's.
            features: "embedding", "supervector" or "both".
        """
        from vidkg.learning.features.pictures import Looker
        from vidkg.learning.locating import Locator
        from vidkg.learning.tags import model as tags

        if features not in tags.FEATURES:
            raise VidkgError(
                f"{features!r} is no choice of features; use {', '.join(tags.FEATURES)}"
            )
        steps, base = progress or Steps(), Path()
        if isinstance(examples, str | os.PathLike):
            file = Path(examples)
            examples, base, name = read_labelled(file), file.parent, name or printable(file.stem)
        name = self._name_for(name or "tags", "tags", replace)
        pictures = tags.find_pictures(list(examples), Locator(self._index, base))
        self._folder.create()
        outside = self._removed(picture.origin for picture in pictures)
        looker = Looker(
            self._folder.features_dir, None if features == "supervector" else self._encoder()
        )
        steps.begin("Reading the pictures", len(pictures))
        model = tags.train(pictures, looker, features, steps.advance)
        facts = {
            "score": model.score,
            "origins": [each.origin.unless_in(outside) for each in pictures],
            "examples": len(pictures),
            "features": features,
            "label_embedding": model.estimator.label_embedding_,
        }
        return self._add(name, "tags", model.labels, facts, packed(model.arrays()), steps)

    def train_event(
        self,
        name: str,
        examples: FileName | Iterable[Example] = (),
        progress: Steps | None = None,
        replace: bool = True,
    ) -> Training:
        """Learns the event `name`, and looks for it. Confirmed and rejected ones are examples too.

        Args:
            examples: A CSV file with the columns file, start, end and relevance, or such records.
        """
        from vidkg.learning.events import training as events
        from vidkg.learning.features.extraction import Extractor
        from vidkg.learning.locating import Locator

        steps, base, name = progress or Steps(), Path(), self._name_for(name, "event", replace)
        if isinstance(examples, str | os.PathLike):
            file = Path(examples)
            examples, base = read_examples(file), file.parent
        given = events.find_clips(list(examples), Locator(self._index, base))
        judged = events.beside(given, self._judged(name))
        window_s = events.window_of([*given, *judged])
        clips = list(events.in_windows([*given, *judged], window_s))
        if not any(clip.relevance == "negative" for clip in given):
            examples_given = [clip.origin for clip in clips]
            clips += events.sample_negatives(self._folder, self._videos(), examples_given, window_s)
        events.check_negatives(clips)
        self._folder.create()
        outside = self._removed(clip.origin for clip in clips)
        steps.begin("Reading the examples", sum(len(clip.seconds) for clip in clips))
        codebook, codebook_clips = self._codebook(clips)
        extractor = Extractor(self._folder.features_dir, codebook, self._encoder(), steps.advance)
        trained = events.train(clips, extractor, window_s)
        facts = {
            "score": trained.score,
            "examples": len(trained.clips),
            "origins": [clip.origin.unless_in(outside) for clip in trained.clips],
            **Counter(clip.relevance for clip in trained.clips),
            "sampled": trained.sampled,
            "corrections": len(judged),
            "window_s": window_s,
            "codebook_clips": codebook_clips,
        }
        levels = tuple(
            Level(clip.source.name, clip.start_s, clip.end_s, str(level))
            for clip, level in zip(trained.clips, trained.model.estimator.levels_, strict=True)
            if clip.relevance == "related"
        )
        arrays = packed(trained.model.arrays())
        return self._add(name, "event", [name], facts, arrays, steps, levels=levels)

    def models(self) -> list[LearnedModel]:
        """Returns the learned models."""
        with self._folder.reading() as catalogue:
            return learned.models(catalogue.db)

    def load(self, name: str) -> "EventModel | TagModel":
        """Returns the model of this name. Its `estimator` is a fitted scikit-learn estimator."""
        model = self._model(name)
        try:
            found = loaded(model, self._arrays(model))
            if not found.is_fitted:
                raise VidkgError("most of its examples went with removed footage; train it again")
        except VidkgError as error:
            raise VidkgError(f"the model {model.name} cannot be used: {error}") from None
        return found

    def remove(self, name: str) -> LearnedModel:
        """Removes the model of this name, with its classes and all that it found."""
        model = self._model(name)
        with self._index.editing() as catalogue:
            learned.delete_model(catalogue.db, model.name)
            catalogue.delete_ontology(concepts.document_name(model.name))
            catalogue.mark_stale()
        if not self.models():
            for file in self._folder.features_dir.glob("*.sqlite"):
                file.unlink(missing_ok=True)
        return model

    def copy(self, name: str, to: HasLearning, progress: Steps | None = None) -> Training:
        """Adds the model to another library, and applies it there."""
        model, other = self._model(name), to.learning
        there = {each.name.casefold(): each.stamp for each in other._held()}
        if there.get(model.name.casefold(), model.stamp) != model.stamp:
            raise VidkgError(
                f"{other._folder.path} has another model named {model.name}; remove that first"
            )
        other._folder.create()
        parts = model.name, model.kind, list(model.classes), model.facts, self._arrays(model)
        return other._add(*parts, progress or Steps(), model.trained_at)

    def apply(self, progress: Steps | None = None) -> list[str]:
        """Runs each model on the videos that it has not seen. Returns what could not be read."""
        steps, failures = progress or Steps(), list[str]()
        with self._folder.reading() as catalogue:
            finished = learned.finished(catalogue.db)
        for model in self.models():
            analysed = (video for video in self._videos() if ANALYSIS in video.layers)
            videos = [v for v in analysed if finished.get((v.id, model.name)) != _inputs(model, v)]
            if videos:
                steps.begin(f"Applying {model.name}", sum(video.duration_s for video in videos))
                failures += self._apply(model, videos, steps)
        self._index.refresh()
        return failures

    def _apply(self, model: LearnedModel, videos: list[Video], steps: Steps) -> Iterator[str]:
        try:
            self._make_up_negatives(model)
            fitted = self.load(model.name)
        except VidkgError as error:
            yield str(error)
            return
        missing = []
        for video in videos:
            try:
                with steps.part(video.duration_s) as advance:
                    found = fitted.find(self._folder, video, advance)
            except VidkgError as error:
                line = f"{model.name} was not applied to {video.name}: {error}"
                if video.path.exists():
                    yield line
                else:
                    missing.append(line)
                continue
            with self._folder.writing() as catalogue:
                learned.put_findings(
                    catalogue.db, video.id, model, Findings(_inputs(model, video), found)
                )
                catalogue.mark_stale(video.camera, video.recorded)
        if missing:  # a recorder may have overwritten thousands
            others = f". The sources of {len(missing) - 1:,} more videos are missing too"
            yield missing[0] + others * (len(missing) > 1)

    def _make_up_negatives(self, model: LearnedModel) -> None:
        """Samples negatives from today's footage, in place of those whose videos were removed."""
        from vidkg.learning.events.model import EventModel
        from vidkg.learning.events.training import with_new_negatives

        if wanted := model.facts.get("to_sample"):
            old, origins = EventModel.of(unpacked(self._arrays(model))), origins_of(model)
            new, now = with_new_negatives(old, origins, self._folder, self._videos(), wanted)
            with self._folder.writing() as catalogue:
                store_refitted(catalogue, model, new, now, wanted - len(now) + len(origins))
                forget_removed_examples(catalogue)  # more may have gone meanwhile

    def _add(
        self,
        name: str,
        kind: Kind,
        labels: Iterable[str],
        facts: Mapping[str, Any],
        arrays: bytes,
        steps: Steps,
        trained_at: datetime | None = None,
        levels: tuple[Level, ...] = (),
    ) -> Training:
        stamp, when = hashlib.sha256(arrays).hexdigest()[:16], trained_at or datetime.now(UTC)
        with self._index.editing() as catalogue:
            held = learned.models(catalogue.db)
            others = [each for each in held if each.name != name]
            classes = concepts.class_names(kind, labels, others)
            classes |= next((m.classes for m in held if m.name == name and kind == "event"), {})
            model = LearnedModel(name, kind, stamp, classes, facts, when.replace(microsecond=0))
            learned.put_model(catalogue.db, model, arrays)
            document = concepts.document_of(model)
            catalogue.put_ontology(document.name, document.ntriples)
            forget_removed_examples(catalogue)
            catalogue.mark_stale()
        return Training(model, len(others) < len(held), levels, tuple(self.apply(steps)))

    def _removed(self, origins: Iterable[Origin]) -> set[str]:
        """Returns the removed videos among them. The user has named these, so they may be used."""
        with self._folder.reading() as catalogue:
            ids = {each.content_id for each in origins}
            return {each for each in ids if is_buried(catalogue.db, "video", each)}

    def _held(self) -> list[LearnedModel]:
        return self.models() if self._folder.exists() else []

    def _videos(self) -> list[Video]:
        return self._folder.videos() if self._folder.exists() else []

    def _model(self, name: str) -> LearnedModel:
        models = {model.name.casefold(): model for model in self.models()}
        if name.strip().casefold() not in models:
            held = ", ".join(model.name for model in models.values()) or "none"
            raise VidkgError(f"no learned model is named {name!r}; the library holds {held}")
        return models[name.strip().casefold()]

    def _arrays(self, model: LearnedModel) -> bytes:
        with self._folder.reading() as catalogue:
            return learned.model_arrays(catalogue.db, model)

    def _name_for(self, name: str, kind: Kind, replace: bool) -> str:
        """In the letter case of the model that it replaces."""
        name = checked_name(name)
        for model in self._held():
            if model.name.casefold() == name.casefold():
                if model.kind != kind:
                    raise VidkgError(
                        f"{model.name} is a model of another kind; choose another name"
                    )
                if not replace:
                    raise NameTaken(f"a model is already named {model.name!r}")
                return model.name
        return name

    def _encoder(self) -> str:
        """The one that most of the footage was indexed with, whose embeddings are stored."""
        from vidkg.models import ModelChoice

        layers = (video.layers[ANALYSIS] for video in self._videos() if ANALYSIS in video.layers)
        used = Counter(layer.settings["encoder"] for layer in layers if "encoder" in layer.settings)
        return used.most_common(1)[0][0] if used else ModelChoice().encoder

    def _codebook(self, clips: "list[Clip]") -> "tuple[Codebook, int]":
        """An earlier detector's if it saw enough, so that the two share their cached features."""
        from vidkg.learning.features.extraction import learn_codebook
        from vidkg.learning.features.words import Codebook

        for model in sorted(self.models(), key=lambda each: -each.facts.get("codebook_clips", 0)):
            seen = model.facts.get("codebook_clips", 0)
            if seen >= min(AMPLE_CODEBOOK_CLIPS, len(clips) / 2):
                return Codebook(within("codebook", unpacked(self._arrays(model)))), seen
        return learn_codebook([(clip.source, clip.seconds) for clip in clips]), len(clips)

    def _judged(self, name: str) -> "Iterator[Clip]":
        """The latest first."""
        from vidkg.learning.events.training import judged_clip

        if not self._folder.exists():
            return
        own = (model.classes[name] for model in self.models() if model.name == name)
        kinds = {concepts.class_name(name), *own}
        with self._folder.reading() as catalogue:
            corrections = read_corrections(catalogue.db)
        videos = {video.id: video for video in self._videos() if video.path.exists()}
        for each in reversed(corrections):
            moment = each.anchors[0]
            is_verdict = each.details.get("kind") in kinds and each.action != "note"
            if is_verdict and moment.video_id in videos:
                yield judged_clip(each, videos[moment.video_id])


def _inputs(model: LearnedModel, video: Video) -> str:
    return fingerprint(model.stamp, video.layers[ANALYSIS].sha256)
