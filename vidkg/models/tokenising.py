"""Turns a text into token ids without loading the whole vocabulary.

A multilingual tokenizer takes over a second to load, which would be most of a search. But only the
tokens that occur inside a text can bear on it, so those are read from a database and make up a
small tokenizer that gives the same ids.
"""

import json
import sqlite3
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokenizers import Tokenizer

_SCHEMA = """
CREATE TABLE outline (json TEXT, longest INTEGER);
CREATE TABLE vocabulary (token TEXT PRIMARY KEY, id INTEGER) WITHOUT ROWID;
CREATE TABLE merges (token TEXT, rank INT, cut INT, PRIMARY KEY (token, rank)) WITHOUT ROWID;
"""
_WANTED = "token IN (SELECT value FROM json_each(?))"
MAX_CHARACTERS = 2000  # far more than any encoder reads


class TextTokeniser:
    def __init__(self, file: Path) -> None:
        self._file, self._database = file, file.with_suffix(".sqlite")

    def __call__(self, text: str) -> list[int]:
        text = text[:MAX_CHARACTERS]
        return list((self._whole or self._just_for(text)).encode(text).ids)

    @cached_property
    def _whole(self) -> Any:
        """None where the database serves."""
        if not self._database.exists():
            with suppress(OSError):  # a read-only cache only costs time
                _write_database(self._database, json.loads(self._file.read_bytes()))
        return None if self._database.exists() else Tokenizer.from_file(str(self._file))

    def _just_for(self, text: str) -> Any:
        with closing(sqlite3.connect(self._database)) as db:
            outline, longest = db.execute("SELECT * FROM outline").fetchone()
            pieces = _pieces(Tokenizer.from_str(outline), text)
            wanted = json.dumps(sorted({part for each in pieces for part in _parts(each, longest)}))
            vocabulary = db.execute(f"SELECT * FROM vocabulary WHERE {_WANTED}", [wanted])
            merges = db.execute(
                f"SELECT token, cut FROM merges WHERE {_WANTED} ORDER BY rank", [wanted]
            )
            small = json.loads(outline)
            small["model"]["vocab"] |= dict(vocabulary)
            small["model"]["merges"] = [[token[:cut], token[cut:]] for token, cut in merges]
        return Tokenizer.from_str(json.dumps(small))


def _pieces(tokenizer: Any, text: str) -> list[str]:
    """As the model gets them."""
    plain = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
    split = tokenizer.pre_tokenizer
    return [piece for piece, _ in split.pre_tokenize_str(plain)] if split else [plain]


def _parts(piece: str, longest: int) -> set[str]:
    inside = {piece[at : at + count + 1] for at in range(len(piece)) for count in range(longest)}
    return inside | {f"<0x{byte:02X}>" for byte in piece.encode()}


def _write_database(path: Path, whole: dict[str, Any]) -> None:
    model = whole["model"]
    if model["type"] != "BPE" or model["end_of_word_suffix"] or model["continuing_subword_prefix"]:
        return  # its tokens are not simply parts of the text
    vocabulary, merges = model["vocab"], model["merges"]
    always = {model["unk_token"], *(token["content"] for token in whole["added_tokens"])}
    model |= {
        "vocab": {token: vocabulary[token] for token in always & vocabulary.keys()},
        "merges": [],
    }
    with TemporaryDirectory(dir=path.parent) as scratch:
        with closing(sqlite3.connect(Path(scratch) / path.name)) as db, db:
            db.executescript(_SCHEMA)
            longest = max(map(len, vocabulary))
            db.execute("INSERT INTO outline VALUES (?, ?)", [json.dumps(whole), longest])
            db.executemany("INSERT INTO vocabulary VALUES (?, ?)", sorted(vocabulary.items()))
            rows = ((left + right, rank, len(left)) for rank, (left, right) in enumerate(merges))
            db.executemany("INSERT INTO merges VALUES (?, ?, ?)", sorted(rows))
        (Path(scratch) / path.name).replace(path)
