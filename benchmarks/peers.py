"""`vidkg ingest` beside 8-bit YOLO11n, DVR-Scan and bare decoding, as whole processes.

After a peer's time comes how many times as fast vidkg is, at each effort in turn.
DVR-Scan needs an older OpenCV, so uv runs it in an environment of its own.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.common import VIDKG, Usage, measure, timed, video_of
from benchmarks.footage import looped, options
from vidkg.media import probe
from vidkg.models.runtime import FLOAT32

BUSY = ("motorway-720p", "highway", "detrac-intersection")
QUIET = "room-one-by-one"
INPUTS = (*BUSY, "PETS09-S2L1", QUIET)
LEAST_S = 300
PEERS = ("YOLO11n", "DVR-Scan", "Decoding")
DVR_SCAN = ["uv", "tool", "run", "dvr-scan>=1.8,<2", "--scan-only", "--quiet", "--input"]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--efforts", nargs="+", default=["standard"])
    parser.add_argument("--f32", action="store_true", help="vidkg as on a CPU without bfloat16")
    given = parser.parse_args()
    if given.f32:
        os.environ[FLOAT32] = "1"
    yolo = [sys.executable, "-m", "benchmarks.yolo", given.footage / "yolo"]
    timed(yolo)
    commands = dict(
        zip(PEERS, (yolo, DVR_SCAN, [sys.executable, "-m", "benchmarks.decoding"]), strict=True)
    )
    warm_up = video_of("junction-mkv")  # so that all find their models converted and compiled
    for command in map(commands.get, given.peers):
        timed([*command, warm_up])
    ingest(warm_up, "standard")

    columns = ["Footage", "Length", *(f"vidkg, {each}" for each in given.efforts), *given.peers]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    against_yolo = {effort: [] for effort in given.efforts}
    for name in given.inputs:
        video = footage_for(name, given.footage)
        ours = [ingest(video, effort) for effort in given.efforts]
        peers_s = {peer: timed([*commands[peer], video]) for peer in given.peers}
        cells = [name, f"{probe(video).duration_s:.0f} s"]
        cells += [f"{each.elapsed_s:.1f} s, {each.peak_bytes / 1e9:.2f} GB" for each in ours]
        for peer_s in peers_s.values():
            ratios = ", ".join(f"{peer_s / each.elapsed_s:.2f}" for each in ours)
            cells.append(f"{peer_s:.1f} s ({ratios})")
        print("| " + " | ".join(cells) + " |", flush=True)
        if name in BUSY and "YOLO11n" in peers_s:
            for effort, usage in zip(given.efforts, ours, strict=True):
                against_yolo[effort].append(peers_s["YOLO11n"] / usage.elapsed_s)
    for effort, found in against_yolo.items():
        if found:
            print(f"\nBusy footage, {effort}: {statistics.geometric_mean(found):.2f} times YOLO11n")


def footage_for(name: str, folder: Path) -> Path:
    return looped(video_of(name), LEAST_S, folder / f"{name}{video_of(name).suffix}")


def ingest(video: Path, effort: str) -> Usage:
    with tempfile.TemporaryDirectory() as library:
        return measure([*VIDKG, "ingest", video, "--effort", effort, "--library", library])


if __name__ == "__main__":
    main()
