from dataclasses import fields, is_dataclass

import numpy as np
import pytest

from tests.builders import analysis, tracklet
from vidkg.core.records import Analysis, SpanResult, StillBlob, Tracklet
from vidkg.core.times import Gap
from vidkg.errors import VidkgError
from vidkg.storage import analysis as layer
from vidkg.storage.archive import write_archive


def assert_same(left, right):
    if is_dataclass(left):
        for field in fields(left):
            assert_same(getattr(left, field.name), getattr(right, field.name))
    elif isinstance(left, tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    elif isinstance(left, np.ndarray):
        np.testing.assert_array_equal(left, right, strict=True)
    else:
        assert left == right


def test_an_analysis_comes_back_as_it_was(tmp_path):
    outline = np.array([[0.1, 0.2], [0.3, 0.2], [0.2, 0.4]], np.float32)
    before = analysis(
        tracklet(0, 2, confidence=np.float32(0.75)),
        tracklet(1, 5, (0.5, 0.5), outline_xy=outline, mask_area=0.02),
        gaps=(Gap(6.0, 7.5, "损坏"),),
        still_blobs=(StillBlob(1.0, 9.0, (0.1, 0.1, 0.2, 0.2), added=np.True_),),
    )
    layer.write_span(tmp_path / "a", SpanResult(before, {}))
    assert_same(before, layer.read_analysis(tmp_path / "a"))


def test_every_field_of_the_records_has_a_place_in_the_layer():
    stored = {*layer._TRACKLET_ARRAYS, *layer._TRACKLET_VALUES, "detections"}
    assert stored == {field.name for field in fields(Tracklet)}
    assert len(fields(Analysis)) == 8


def test_merging_keeps_the_pictures_of_all_spans(tmp_path):
    spans = [tmp_path / "0", tmp_path / "1"]
    layer.write_span(spans[0], SpanResult(analysis(), {"a": b"first"}, {"a": b"0" * 999}))
    layer.write_span(spans[1], SpanResult(analysis(), {"b": b"second"}))
    merged = tmp_path / "odd name?#%"
    layer.write_merged(merged, analysis(), spans)
    assert [layer.read_thumbnail(merged, key) for key in "abc"] == [b"first", b"second", None]
    assert layer.read_mask(merged, "a") == b"0" * 999
    assert layer.read_analysis(merged).tracklets == ()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def entries():
        yield "a", b"new"
        raise OSError("disk full")

    (tmp_path / "layer").write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"):
        write_archive(tmp_path / "layer", entries())
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"layer": b"old"}


@pytest.mark.parametrize("content", [None, b"", b"rubbish" * 1000])
def test_a_missing_or_damaged_layer_names_the_cure(tmp_path, content):
    if content is not None:
        (tmp_path / "layer").write_bytes(content)
    with pytest.raises(VidkgError, match="vidkg check"):
        layer.read_analysis(tmp_path / "layer")
    assert (tmp_path / "layer").exists() == (content is not None)
