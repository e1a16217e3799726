"""The cuts and fades found in every clip, beside the labelled cuts."""

from benchmarks.common import DATA, about, video_in
from vidkg.media import plan_spans, probe
from vidkg.tracking.settings import EFFORTS
from vidkg.vision.windows import SpanReader


def main() -> None:
    print("| Clip | Labelled first frames | Found |\n|---|---|---|")
    for folder in sorted(
        p for kind in ("clips", "tracking", "foreground") for p in (DATA / kind).iterdir()
    ):
        info, found_s = probe(video_in(folder)), []
        for span in plan_spans(info):
            reader = SpanReader(info, span, EFFORTS["standard"].sample_interval_s)
            found_s += [w.start_s for w in reader if w.opening in ("cut", "fade")]
            found_s += [span.end_s] * bool(reader.next_opening)
        frames = (info.timeline.frame_times_s.searchsorted(found_s) + 1).tolist()
        print(f"| {folder.name} | {about(folder).get('cuts', [])} | {frames} |")


if __name__ == "__main__":
    main()
