"""The errors that users can act on."""

from collections.abc import Iterator
from contextlib import contextmanager


class VidkgError(Exception):
    """A mistake in the input. The message is one line that names the cause and the cure."""


class UnreadableVideo(VidkgError):
    """A file that cannot be analysed. The rest of a batch goes on."""


class NameTaken(VidkgError):
    """Something would be replaced, and the caller did not ask for that."""


def one_line(error: BaseException) -> str:
    """An unexpected error, for use inside a message."""
    return " ".join(f"{type(error).__name__}: {error}".split())


@contextmanager
def blaming(where: str) -> Iterator[None]:
    """Puts the file or the row that is at fault before an error's message."""
    try:
        yield
    except VidkgError as error:
        raise VidkgError(f"{where}: {error}") from None
    except OSError as error:
        raise VidkgError(f"{where}: {error.filename}: {error.strerror}") from None


class DamagedIndex(VidkgError):
    """Nothing is lost: the index is rebuilt from the catalogue and the layers."""

    def __str__(self) -> str:
        return f"the index is damaged ({self.args[0]}); `vidkg check` rebuilds it"


@contextmanager
def noticing_damage() -> Iterator[None]:
    """A bad block shows only when it is read, and RocksDB and SQLite say so only in words."""
    try:
        yield
    except Exception as error:
        signs = ("corrupt", "image is malformed", "not a database", "while decompressing")
        if isinstance(error, VidkgError) or not any(each in str(error).lower() for each in signs):
            raise
        raise DamagedIndex(error) from error
