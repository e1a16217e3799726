"""A library has to open even where an encoder that it was made with cannot be had."""

import logging
from functools import cache

from vidkg.errors import VidkgError
from vidkg.recognition.judge import judge_for

log = logging.getLogger(__name__)


@cache
def is_available(name: str) -> bool:
    try:
        return judge_for(name).encoder is not None
    except VidkgError as error:
        log.warning("%s. Scenes, colours and finer classes are left out until it is there.", error)
        return False
