import pytest

from tests.builders import add_video, analysis, tracklet
from vidkg import VidkgError


def test_a_chart_does_not_replace_a_frame_of_a_video_of_stills(library, tmp_path):
    (stills := tmp_path / "stills").mkdir()
    add_video(library, analysis(tracklet(1, 4, (0.5, 0.1), (0.5, 0.9))), str(stills))
    library.camera().add_line("gate", (0, 0.5), (1, 0.5))
    (frame := stills / "frame1.png").write_bytes(b"footage")
    with pytest.raises(VidkgError, match="is footage"):
        library.count(line="gate", plot=frame)
    assert frame.read_bytes() == b"footage"
