"""`vidkg check`: verifies what is stored and makes again all that is derived."""

from contextlib import suppress

from filelock import Timeout

from vidkg.indexing.live import LiveGraph
from vidkg.storage import upkeep
from vidkg.storage.entries import ANALYSIS


def check(graph: LiveGraph) -> upkeep.CheckReport:
    folder = graph.folder
    upkeep.verify_catalogue(folder)
    damaged = list(upkeep.damaged_layers(folder, folder.videos()))  # slow, so before the lock
    with graph.editing(rebuild=True) as catalogue:
        for layer in damaged:
            upkeep.forget_layer(folder, catalogue, layer)
        videos = catalogue.videos()
    report = upkeep.CheckReport(
        videos=len(videos),
        lost=[video for video in videos if ANALYSIS not in video.layers],
        absent=[video for video in videos if not video.path.exists()],
    )
    with suppress(Timeout):  # a running ingest's files are not leftovers
        report.deleted = upkeep.delete_leftovers(folder)
    return report
