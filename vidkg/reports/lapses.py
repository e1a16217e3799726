"""The stretches of videos that show too little of the scene to be judged, and why."""

import json
from collections.abc import Iterable

from vidkg.core.times import Gap
from vidkg.facts.store import Facts

# The coverage rows in which no line could be watched, wherever it was drawn.
WHOLE_SCENE = """instr(event_class, '"LineCrossing"') AND line IS NULL"""


def lapses_in(facts: Facts, video_ids: Iterable[str]) -> dict[str, list[Gap]]:
    """Returns each video's, in order, by its id. They include the gaps in its analysis."""
    found = {video_id: list[Gap]() for video_id in video_ids}
    query = f"""SELECT wanted.value, start_s, end_s, reason FROM json_each(?) AS wanted
        CROSS JOIN parts ON graph = 'video/' || wanted.value CROSS JOIN coverage ON part = parts.id
        WHERE {WHOLE_SCENE} ORDER BY start_s"""
    for video_id, *lapse in facts.db.execute(query, [json.dumps(list(found))]):
        found[video_id].append(Gap(*lapse))
    return found
