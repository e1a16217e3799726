import cv2
import numpy as np
import pytest
import shapely

from vidkg.vision.masks import Mask, main_mover, object_mask

SIZE = (320, 240)
NOBODY = np.empty((0, 4))


def ground(seed=0, size=SIZE):
    noise = np.random.default_rng(seed).normal(0, 40, (*size[::-1], 1))
    return (cv2.GaussianBlur(noise, (0, 0), 1.5)[..., None] + (120, 135, 130)).astype(np.uint8)


def polygon(*corners):
    return cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [np.array(corners)], 1).astype(bool)


def box_of(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height]) / np.tile(SIZE, 2)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


WEDGE = polygon((100, 60), (150, 70), (160, 150), (125, 120), (95, 150))


@pytest.mark.parametrize("scene", ["known", "smaller", "holds the object", "unknown"])
def test_the_mask_follows_the_object_and_leaves_out_its_shadow(scene):
    picture = ground()
    shadow = polygon((95, 135), (160, 135), (220, 175), (120, 175)) & ~WEDGE
    picture[shadow] = picture[shadow] * 0.45
    picture[WEDGE] = (40, 50, 190)
    background = {
        "known": ground(),
        "smaller": cv2.resize(ground(), (160, 120), interpolation=cv2.INTER_AREA),
        "holds the object": picture,
        "unknown": None,
    }[scene]
    found = object_mask(picture, box_of(WEDGE), NOBODY, background).drawn(SIZE)
    assert iou(found, WEDGE) > 0.9
    assert found[shadow].mean() < 0.1


def test_touching_objects_get_separate_masks():
    other = polygon((140, 90), (200, 90), (200, 170), (140, 170))
    picture = ground()
    picture[WEDGE], picture[other] = (40, 50, 190), (200, 60, 30)
    for own, neighbour in [(WEDGE, other), (other, WEDGE)]:
        found = object_mask(picture, box_of(own), box_of(neighbour)[None], ground()).drawn(SIZE)
        assert iou(found, other if own is other else WEDGE & ~other) > 0.85


def test_any_box_gets_a_mask_with_a_polygon_that_survives_storage():
    rng = np.random.default_rng(1)
    for turn in range(150):
        size = tuple(rng.choice([2, 9, 64, 500], 2))
        picture = ground(turn, size) if turn % 2 else np.zeros((*size[::-1], 3), np.uint8)
        corner = rng.uniform(-0.1, 1, 2)
        box = np.r_[corner, corner + rng.choice([0, 0.002, 0.2, 1.2], 2)].clip(0, 1)
        mask = object_mask(picture, box, box[None] + 0.05, ground() if turn % 3 else None)
        outline = mask.outline_xy
        assert 0 < mask.area <= 1
        assert 3 <= len(outline) <= 24 and outline.min() >= 0 and outline.max() <= 1
        stored = Mask.decode(mask.encode())
        assert np.array_equal(stored.pixels, mask.pixels)
        assert stored.frame_xyxy == pytest.approx(mask.frame_xyxy)


def test_outline_area_and_box_describe_the_same_pixels():
    mask = Mask(np.array([0.0, 0.0, 0.5, 1.0]), WEDGE)
    assert mask.area == pytest.approx(WEDGE.mean() / 2)
    assert shapely.Polygon(mask.outline_xy).area == pytest.approx(mask.area, rel=0.04)
    assert mask.box_xyxy == pytest.approx(box_of(WEDGE) * [0.5, 1, 0.5, 1])


def pan(with_object):
    wide, skin = ground(size=(400, 240)), ground(seed=5) // 2 + np.uint8([0, 0, 120])
    pictures = [wide[:, x : x + 320].copy() for x in (0, 4, 8)]
    for picture in pictures if with_object else []:
        picture[WEDGE] = skin[WEDGE]
    return pictures


def test_a_followed_object_is_found_unless_it_is_already_named():
    assert iou(main_mover(*pan(True), NOBODY).drawn(SIZE), WEDGE) > 0.85
    assert main_mover(*pan(True), box_of(WEDGE)[None]) is None


def test_a_bare_pan_or_a_blank_picture_has_no_main_object():
    assert main_mover(*pan(False), NOBODY) is None
    assert main_mover(*[np.zeros((20, 700, 3), np.uint8)] * 3, NOBODY) is None
