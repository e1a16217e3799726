"""How a video is to be analysed, and whether its stored analysis was made that way."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vidkg.ingest.options import IngestOptions
from vidkg.models import ModelChoice, prepare
from vidkg.perception.span import VERSION, Settings
from vidkg.storage.entries import ANALYSIS, Video
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder


@dataclass(frozen=True)
class Recipe:
    settings: Settings

    @property
    def choices(self) -> dict[str, str]:
        """The device is left out: it changes the speed, and is no reason to analyse again."""
        models, effort = self.settings.models, self.settings.effort
        return {"detector": models.detector, "encoder": models.encoder, "effort": effort}

    @cached_property
    def provenance(self) -> Mapping[str, str]:
        """The first use downloads and converts the models."""
        models = prepare(self.settings.models)
        return models | {"effort": self.settings.effort, "version": str(VERSION)}

    @property
    def key(self) -> str:
        return fingerprint(self.provenance)


class Recipes:
    def __init__(self, folder: LibraryFolder, options: IngestOptions) -> None:
        self._folder = folder
        self._options = options
        self._made: dict[Settings, Recipe] = {}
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
        return self._made.setdefault(settings, Recipe(settings))

    def is_current(self, video: Video) -> bool:
        layer, recipe = video.layers.get(ANALYSIS), self.for_video(video)
        if layer is None or not self._folder.layer_file(layer).exists():
            return False
        if self._options.detector or self._options.encoder:  # a local model may have been retrained
            return layer.key == recipe.key
        return layer.settings == recipe.choices and layer.provenance["version"] == str(VERSION)


def _model_name(name: str | None) -> str | None:
    return str(Path(name).resolve()) if name and Path(name).is_dir() else name
