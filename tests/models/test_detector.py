import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.tracking.footage import picture_at
from vidkg.core.boxes import iou
from vidkg.errors import VidkgError
from vidkg.models import ModelChoice, ObjectDetector, load_detector, load_encoder, prepare
from vidkg.models.runtime import LazyNetwork
from vidkg.models.store import stored_model


def sure_people(detector, picture):
    found = detector(picture)
    return found.boxes_xyxy[found.scores[:, detector.labels.index("person")] > 0.99]


@pytest.mark.parametrize("size", [(768, 576), (544, 352)])
def test_people_are_found_where_they_are_at_any_size(shared, size):
    truth = np.loadtxt(shared / "tracking/PETS09-S2L1/gt.txt", delimiter=",")[:3, 2:6]
    truth = np.hstack([truth[:, :2], truth[:, :2] + truth[:, 2:]]) / [768, 576, 768, 576]
    found = sure_people(load_detector(ModelChoice()), picture_at(shared, "PETS09-S2L1", 0, size))
    assert iou(truth[:, None], found).max(axis=1).min() > 0.45


def test_the_boxes_of_a_low_crop_do_not_drift_down(shared):
    detector, misses_px = load_detector(ModelChoice()), []

    def cars_px(picture):
        found = detector(picture)
        sure = found.scores[:, detector.labels.index("car")] > 0.95
        return found.boxes_xyxy[sure] * (picture.shape[1::-1] * 2)

    for time_s in 1, 3, 5, 7:
        picture = picture_at(shared, "detrac-intersection", time_s, (960, 544))
        whole, found = cars_px(picture) - [0, 128, 0, 128], cars_px(picture[128:352])
        misses_px += list(found - whole[iou(found[:, None], whole).argmax(axis=1)])
    assert np.abs(np.median(misses_px, axis=0)[1::2]).max() < 5  # uncorrected, tops are 13 low


def test_torch_devices_give_the_same_boxes(shared):
    """Any device but "cpu" goes through torch, and "cpu:0" needs no GPU."""
    picture, model = (
        picture_at(shared, "TUD-Campus", 0),
        stored_model(ModelChoice().detector, "detector"),
    )
    on_torch = sure_people(ObjectDetector(model, LazyNetwork(model, "detect", "cpu:0")), picture)
    on_openvino = sure_people(load_detector(ModelChoice()), picture)
    assert len(on_torch) > 2
    assert np.sort(iou(on_torch[:, None], on_openvino).max(axis=1))[1] > 0.85


def test_a_cached_model_runs_without_torch_or_any_connection():
    prepare(ModelChoice())
    program = """
import sys
used = []
watched = "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, _: event in watched and used.append(event))
import numpy
from vidkg.models import *
prepare(ModelChoice())
load_detector(ModelChoice())(numpy.zeros((64, 64, 3), "uint8"))
import os
print(used, {"torch", "transformers"} & set(sys.modules), os.environ["OPENVINO_TELEMETRY_OPTOUT"])
"""
    plain = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    output = subprocess.check_output([sys.executable, "-c", program], text=True, env=plain)
    assert output == "[] set() 1\n"


def test_another_architecture_loads_from_a_folder(tmp_path, monkeypatch):
    import torch
    import transformers

    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, out_indices=[2, 3, 4]
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[8, 16, 16],
        decoder_in_channels=[32] * 3,
        encoder_hidden_dim=32,
        d_model=32,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        decoder_layers=1,
        num_queries=10,
        initializer_bias_prior_prob=0.6,
        id2label={0: "Person", 1: "motorbike"},
    )
    folder = tmp_path / "rt-detr"
    transformers.RTDetrForObjectDetection(config).save_pretrained(folder)
    transformers.RTDetrImageProcessor(size={"height": 96, "width": 128}).save_pretrained(folder)
    monkeypatch.setenv("VIDKG_CACHE", str(tmp_path / "cache"))

    detector = load_detector(ModelChoice(detector=str(folder)))
    found = detector(np.random.default_rng(0).integers(0, 255, (200, 300, 3), np.uint8))
    assert detector.labels == ["person", "motorbike"]
    assert detector.input_size(300, 200) == (128, 96)
    assert found.scores.shape == (10, 2)
    assert (found.boxes_xyxy[:, 2:] > found.boxes_xyxy[:, :2]).all()
    assert str(tmp_path) not in stored_model(str(folder), "detector").provenance


def test_spans_that_start_together_share_one_copy_of_each_model():
    choice = ModelChoice(device="meta")  # no other test has asked for it
    together = threading.Barrier(8)

    def load(_):
        together.wait()
        return load_detector(choice), load_encoder(choice)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(load, range(8)))) == 1


def test_a_missing_device_is_named():
    with pytest.raises(VidkgError, match="no device 'cuda:99'"):
        prepare(ModelChoice(device="cuda:99"))
