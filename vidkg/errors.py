"""The errors that users can act on."""


class VidkgError(Exception):
    """A mistake in the input. The message is one line that names the cause and the cure."""


class UnreadableVideo(VidkgError):
    """A file that cannot be analysed. The rest of a batch goes on."""
