import numpy as np

from tests.builders import analysis, tracklet
from vidkg.graph.ontology import load_vocabulary
from vidkg.tracking.stitching import stitch


def tracks(*tracklets):
    return stitch(analysis(*tracklets, duration_s=200), load_vocabulary())


def test_the_overlapping_pieces_of_a_row_of_parked_cars_stay_in_their_places():
    pieces = [
        tracklet(start_s, end_s, (x + wobble, 0.5), confidence=0.96)
        for x in (0.3, 0.38)
        for start_s, end_s, wobble in ((0, 30, 0), (22, 50, 0.015), (60, 90, -0.015))
    ]
    found = tracks(*pieces)
    assert [(each.start_s, each.end_s) for each in found] == [(0, 90)] * 2
    assert all(np.ptp(each.boxes_xyxy, axis=0).max() < 1e-6 for each in found)


def test_traffic_glimpsed_at_one_spot_is_not_a_parked_car():
    glimpses = [tracklet(4 * n, 4 * n + 0.4, confidence=0.96, look=n) for n in range(12)]
    assert all(each.end_s - each.start_s < 1 for each in tracks(*glimpses))


def test_a_car_that_arrives_keeps_its_arrival():
    arriving = tracklet(0, 4, (0.1, 0.5), (0.5, 0.5))
    arriving.boxes_xyxy[-12:] = arriving.boxes_xyxy[-1]
    (car,) = tracks(arriving, tracklet(4.1, 60, (0.5, 0.5)))
    assert (car.start_s, car.end_s) == (0, 60)
    assert car.boxes_xyxy[0, 0] < 0.1
