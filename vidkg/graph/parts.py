"""The named parts of which each graph is the union. Their N-Triples are kept beside the store."""

import gzip
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pyoxigraph import RdfFormat, Triple, serialize

from vidkg.graph.index import DamagedIndex, Index

BLOCK_BYTES = 1_000_000


class Part(NamedTuple):
    inputs: object  # plain values that change whenever the triples would
    triples: Callable[[], Iterable[Triple]]


class Parts:
    """Those of the newest generation, by fingerprint. None is ever in memory whole."""

    def __init__(self, index: Index) -> None:
        self._folder = index.path / "parts"

    def file(self, key: str) -> Path:
        return self._folder / key

    def write(self, key: str, triples: Iterable[Triple]) -> None:
        self._folder.mkdir(exist_ok=True)
        with gzip.open(self.file(key), "wb", compresslevel=1) as file:
            serialize(triples, file, RdfFormat.N_TRIPLES)  # type: ignore[arg-type]

    def read(self, key: str) -> Iterator[bytes]:
        for lines in self.blocks([key]):
            yield from lines

    def blocks(self, keys: Iterable[str]) -> Iterator[list[bytes]]:
        """The lines of these parts, some thousands at a time."""
        try:
            for path in map(self.file, keys):
                if not path.stat().st_size:  # as a power cut leaves it; gzip would see no fault
                    raise EOFError(f"{path} is empty")
                with gzip.open(path) as file:
                    while block := file.read(BLOCK_BYTES) + file.readline():
                        yield block.splitlines()
        except (OSError, EOFError, zlib.error) as error:
            raise DamagedIndex(error) from error

    def keep_only(self, keys: Collection[str]) -> None:
        for file in self._folder.glob("*"):
            if file.name not in keys:
                file.unlink()
