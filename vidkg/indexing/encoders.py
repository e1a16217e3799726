"""A library has to open even where an encoder that it was made with cannot be had."""

import logging
from functools import cache

from vidkg.errors import VidkgError
from vidkg.models.store import model_folder, stored_model

log = logging.getLogger(__name__)


def is_available(name: str) -> bool:
    """Fetches it if need be, but tries only once in a process."""
    return is_here(name) or _fetch(name)


def is_here(name: str) -> bool:
    return model_folder(name, "encoder").exists()


@cache
def warn_of_lack(name: str) -> None:
    log.warning("Scenes, colours and finer classes are left out; `vidkg check` fetches %s", name)


@cache
def _fetch(name: str) -> bool:
    try:
        stored_model(name, "encoder")
    except VidkgError as error:
        log.warning("%s", error)
        warn_of_lack(name)
        return False
    return True
