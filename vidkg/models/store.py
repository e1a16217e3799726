"""The cache of converted models, shared by all libraries."""

import hashlib
import json
import os
import re
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import platformdirs
from filelock import FileLock

from vidkg.errors import VidkgError
from vidkg.models.choice import ModelChoice
from vidkg.processes import WorkerCrashed, WorkerProcess

CONVERSION_VERSIONS = {"detector": 3, "encoder": 4, "patches": 3}
FACTS = "facts.json"


@dataclass(frozen=True)
class StoredModel:
    name: str
    kind: str
    folder: Path
    facts: dict[str, Any]  # what running it needs to know: labels, input sizes, revision

    @property
    def provenance(self) -> str:
        folder = Path(self.name)
        name = folder.resolve().name if folder.is_dir() else self.name.partition("@")[0]
        return f"{name}@{self.facts['revision']}"


def cache_folder() -> Path:
    return Path(os.environ.get("VIDKG_CACHE") or platformdirs.user_cache_dir("vidkg"))


def prepare(choice: ModelChoice) -> dict[str, str]:
    """Make the chosen models ready to run, and say exactly which they are."""
    if choice.device != "cpu":
        from vidkg.models.networks import check_device

        check_device(choice.device)
    return {
        "detector": stored_model(choice.detector, "detector").provenance,
        "encoder": stored_model(choice.encoder, "encoder").provenance,
    }


def model_folder(name: str, kind: str) -> Path:
    """It exists once the model is converted."""
    readable = re.sub(r"\W+", "-", Path(name).name)
    return cache_folder() / "models" / f"{kind}-{readable}-{_fingerprint(name, kind)}"


def stored_model(name: str, kind: str) -> StoredModel:
    folder = model_folder(name, kind)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                _convert(name, kind, folder)
    return StoredModel(name, kind, folder, json.loads((folder / FACTS).read_text()))


def _fingerprint(name: str, kind: str) -> str:
    """A hub model stays as first downloaded; a local one is converted again when it changes."""
    identity: list[object] = [CONVERSION_VERSIONS[kind], name]
    if Path(name).is_dir():
        files = sorted(Path(name).resolve().iterdir())
        identity[1:] = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:12]


def _convert(name: str, kind: str, folder: Path) -> None:
    """Runs in a process of its own, which takes torch and its memory with it when it ends."""
    print(f"Preparing {name} (first use only)...", file=sys.stderr)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        output = Path(scratch) / "model"
        output.mkdir()
        try:
            with closing(WorkerProcess("vidkg.models.convert")) as process:
                process.call("convert_quietly", kind, name, output)
        except (VidkgError, WorkerCrashed) as error:
            cause = error if isinstance(error, VidkgError) else f"conversion ended with {error}"
            raise VidkgError(f"cannot use {name} as the {kind}: {cause}") from None
        output.rename(folder)
