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
