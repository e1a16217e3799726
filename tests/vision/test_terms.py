import cv2
import numpy as np
import pytest

from vidkg.vision.crf import Transition, contrast_weights, robust_cliques


def test_pairwise_weights_fall_with_contrast_and_with_distance():
    picture = np.zeros((6, 6, 3), np.uint8)
    picture[:, 3:] = 200
    right, down, diagonal, other_diagonal = contrast_weights(picture, 2.0)
    assert right[2, 0] == down[2, 2] == pytest.approx(2)
    assert diagonal[2, 0] == other_diagonal[2, 1] == pytest.approx(2 / np.sqrt(2))
    assert max(right[2, 2], diagonal[2, 2], other_diagonal[2, 3]) < 0.05


def test_a_tolerance_that_no_cut_can_represent_is_refused():
    with pytest.raises(ValueError, match="tolerance"):
        robust_cliques(np.zeros((2, 2), int), 1.0, 0.6)


def test_the_prediction_is_a_distribution_that_leaks_to_the_neighbours():
    belief = np.zeros((2, 5, 5), np.float32)
    belief[1, 2, 2] = 1
    belief[0] = 1 - belief[1]
    prior = Transition(own=0.5, neighbours=0.4).predict(belief)
    assert prior.sum(0) == pytest.approx(np.ones((5, 5)))
    assert prior[1, 2, 2:] == pytest.approx([0.55, 0.15, 0.05])


@pytest.mark.parametrize("true", [Transition(0.7, 0.2), Transition(0.3, 0.65)])
def test_the_temporal_weights_are_recovered_from_samples(true):
    rng = np.random.default_rng(0)
    before = cv2.blur(rng.random((300, 300)), (2, 2)) > 0.5
    after = rng.random(before.shape) < true.predict(np.float32([~before, before]))[1]
    fitted = Transition.fit([(before, after)])
    assert (fitted.own, fitted.neighbours) == pytest.approx((true.own, true.neighbours), abs=0.02)
