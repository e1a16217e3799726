"""How a video is to be analysed, and whether its stored analysis was made that way."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vidkg.ingest.options import AUTO, DAMAGED, IngestOptions
from vidkg.models import ModelChoice, prepare
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder
from vidkg.tracking.settings import VERSION, Settings


@dataclass(frozen=True)
class Recipe:
    settings: Settings
    overrides: tuple[tuple[str, float], ...] = ()  # arguments of `media.probe`

    @property
    def choices(self) -> dict[str, str]:
        """The device is left out: it changes the speed, and is no reason to analyse again."""
        models, effort = self.settings.models, self.settings.effort
        chosen = {"detector": models.detector, "encoder": models.encoder, "effort": effort}
        return chosen | self._said

    @cached_property
    def provenance(self) -> Mapping[str, str]:
        """The first use downloads and converts the models."""
        models = prepare(self.settings.models)
        return models | {"effort": self.settings.effort, "version": str(VERSION)} | self._said

    @property
    def _said(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.overrides}

    @property
    def key(self) -> str:
        return fingerprint(self.provenance)


class Recipes:
    def __init__(self, folder: LibraryFolder, options: IngestOptions) -> None:
        self._folder = folder
        self._options = options
        self._made: dict[Recipe, Recipe] = {}
        given = {
            "detector": _model_name(options.detector),
            "encoder": _model_name(options.encoder),
            "effort": options.effort,
        }
        self._given = {name: value for name, value in given.items() if value}

    def for_video(self, known: Video | None) -> Recipe:
        """A plain ingest of a folder must not undo an earlier, more thorough one of a file."""
        layer = known and known.layers.get(ANALYSIS)
        default = Recipe(Settings(ModelChoice()))
        chosen = {**default.choices, **(layer.settings if layer else {}), **self._given}
        models = ModelChoice(chosen["detector"], chosen["encoder"], self._options.device)
        settings = Settings(models, chosen["effort"])  # type: ignore[arg-type, unused-ignore]
        recipe = Recipe(settings, tuple(sorted(self._overrides(known).items())))
        return self._made.setdefault(recipe, recipe)

    def _overrides(self, known: Video | None) -> dict[str, float]:
        overrides, options = known.overrides if known else {}, self._options
        for name, given, undoes in (
            ("fps", options.fps, 0),
            ("rotate", options.rotate, AUTO),
            ("damaged", DAMAGED.get(options.damaged or ""), 0),
        ):
            if given == undoes:
                overrides.pop(name, None)
            elif given is not None:
                overrides[name] = float(given)
        return overrides

    def is_current(self, video: Video) -> bool:
        layer, recipe = video.layers.get(ANALYSIS), self.for_video(video)
        if layer is None or not self._folder.layer_file(layer).exists():
            return False
        if self._options.detector or self._options.encoder:  # a local model may have been retrained
            return layer.key == recipe.key
        return layer.settings == recipe.choices and layer.provenance["version"] == str(VERSION)


def _model_name(name: str | None) -> str | None:
    return str(Path(name).resolve()) if name and Path(name).is_dir() else name
