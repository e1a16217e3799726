import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from vidkg.learning import EventDetector, SparseTagger
from vidkg.learning.arrays import arrays_of, estimator_of, packed, unpacked
from vidkg.learning.features.words import FEATURE_COLUMNS


def tagged(count, seed):
    """Each label adds a direction of its own to a picture's features."""
    random = np.random.default_rng(seed)
    labels = random.random((count, 6)) < 0.3
    return labels @ np.eye(6, 40) + np.eye(1, 40, 7) + 0.06 * random.normal(
        size=(count, 40)
    ), labels


def windows(count, seed):
    """Every fourth is the event, which shows in the embedding alone."""
    random = np.random.default_rng(seed)
    positive = np.arange(count) % 4 == 0
    bags = random.random((count, FEATURE_COLUMNS["embedding"].start))
    return np.hstack([bags, positive[:, None] + 0.3 * random.normal(size=(count, 8))]), positive


@pytest.mark.parametrize("variant", ["auto", "none", "huang", "wang"])
@pytest.mark.parametrize("ridge_share", [0, 0.75])
def test_the_tagger_gives_each_picture_its_own_number_of_labels(variant, ridge_share):
    tagger = SparseTagger(label_embedding=variant, ridge_share=ridge_share).fit(*tagged(120, 0))
    features, labels = tagged(60, 1)
    assert tagger.score(features, labels) > 0.9 and tagger.cv_score_ > 0.9
    assert set(tagger.set_params(n_labels=2).predict(features).sum(1)) == {2}


def test_a_picture_like_none_of_the_examples_gets_no_tag():
    features, labels = tagged(120, 0)
    labels[:, 0] = np.arange(120) > 5
    assert not SparseTagger().fit(features, labels).predict(np.eye(40)[20:]).any()


def test_the_score_does_not_reward_recognising_a_source():
    random = np.random.default_rng(0)
    groups = np.arange(96) // 4
    features = random.normal(size=(24, FEATURE_COLUMNS["embedding"].start + 8))[groups] ** 2
    assert EventDetector().fit(features, groups % 2).cv_score_ > 0.99
    assert EventDetector().fit(features, groups % 2, groups).cv_score_ < 0.8
    assert np.isnan(EventDetector().fit(features, groups % 2, groups * 0).cv_score_)


@pytest.mark.parametrize(("kind", "data"), [(SparseTagger, tagged), (EventDetector, windows)])
def test_estimators_work_in_scikit_learn_and_as_plain_arrays(kind, data):
    assert cross_val_score(clone(kind()), *data(90, 0), cv=3).mean() > 0.9
    fitted, (features, _) = kind().fit(*data(40, 0)), data(12, 1)
    restored = estimator_of(kind, unpacked(packed(arrays_of(fitted))))
    assert (restored.decision_function(features) == fitted.decision_function(features)).all()
    assert (restored.predict(features) == fitted.predict(features)).all()
