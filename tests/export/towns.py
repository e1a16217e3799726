"""A small library in which every named query has an answer."""

import numpy as np

from tests.builders import analysis, put_video, tracklet
from vidkg.core.records import UNKNOWN
from vidkg.core.times import Gap

AWKWARD_NAME = '=1+1 "停车场" <b>#1 %.mp4'

LONG_STOP = """
@prefix vk: <https://w3id.org/vidkg/ontology#> . @prefix : <https://example.org/depot#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
:Delivery a owl:Class ; owl:equivalentClass [ a owl:Class ; owl:intersectionOf ( vk:Stop
    [ a owl:Restriction ; owl:onProperty vk:participant ; owl:someValuesFrom vk:Truck ] ) ] .
"""


def build_town(library):
    """A truck waits at a gate and drives on into the next file; a yard has no recording time."""
    truck = tracklet(1, 59.9, concept="Truck", look=0)
    x = np.interp(truck.times_s, [1, 5, 56, 59.9], [0.1, 0.5, 0.5, 0.62])
    truck.boxes_xyxy[:, ::2] = np.c_[x - 0.05, x + 0.05]
    first = analysis(
        truck,
        tracklet(15, 35, (0.5, 0.56), (0.5, 0.9), "Person", size=0.06, look=1),
        tracklet(50, 54, (0.9, 0.2), (0.1, 0.2), "Car", look=2),
        duration_s=60,
    )
    second = analysis(
        tracklet(0, 8, (0.623, 0.5), (0.92, 0.5), "Truck", look=0),
        tracklet(5, 8, (0.9, 0.2), (0.1, 0.2), "Bus", look=4),
    )
    yard = analysis(
        tracklet(1, 2, (0.2, 0.2), (0.8, 0.8), UNKNOWN), view=1, gaps=(Gap(8.0, 9.0, "damaged"),)
    )
    library.folder.create()
    with library.index.editing() as catalogue:
        put_video(library, catalogue, first, "1.mp4", "gate", "2026-03-14 08:59", "Asia/Shanghai")
        put_video(library, catalogue, second, "2.mp4", "gate", "2026-03-14 09:00")
        put_video(library, catalogue, yard, AWKWARD_NAME, "@yard 一")
        put_video(library, catalogue, analysis(view=None), "lane.mp4", "lane", "2026-03-15 12:00")
    camera = library.camera("gate")
    camera.add_zone("kerb", [(0.4, 0.4), (0.6, 0.4), (0.6, 0.58), (0.4, 0.58)], "no-stopping")
    camera.add_line("door", (0.75, 0.05), (0.75, 0.95), ("out", "in"))
    camera.calibrate([(0, 0), (1, 0), (1, 1), (0, 1)], [(0, 0), (50, 0), (50, 28), (0, 28)])
    return library


def the(library, class_name):
    (row,) = library.query(f"SELECT ?it {{ ?it a vk:{class_name} }}")
    return row["it"]
