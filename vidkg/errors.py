"""The errors that users can act on."""


class VidkgError(Exception):
    """A mistake in the input. The message is one line that names the cause and the cure."""


class UnreadableVideo(VidkgError):
    """A file that cannot be analysed. The rest of a batch goes on."""


def one_line(error: BaseException) -> str:
    """An unexpected error, for use inside a message."""
    return " ".join(f"{type(error).__name__}: {error}".split())
