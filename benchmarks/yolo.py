"""The fastest peer: Ultralytics YOLO11n on OpenVINO, on every frame. Untrained, so speed only.

`python -m benchmarks.yolo FOLDER` builds the model there, and `... FOLDER VIDEO` runs it.
"""

import os
import sys
from pathlib import Path

SIDE_PX = 640


def main(folder: Path, video: Path | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="false",
        YOLO_CONFIG_DIR=str(folder),
        OPENVINO_TELEMETRY_OPTOUT="1",
    )
    from ultralytics import YOLO

    model = folder / "yolo11n_openvino_model"
    if video:
        for _ in YOLO(model, task="detect").predict(video, stream=True, verbose=False):
            pass
    elif not model.exists():
        convert(YOLO("yolo11n.yaml").model, model)


def convert(network, folder: Path) -> None:
    """What Ultralytics' own export does, which needs a torch that still has `jit.trace`."""
    import openvino
    import torch
    import yaml

    network = network.eval().fuse(verbose=False)
    network.model[-1].export, network.model[-1].format = True, "openvino"
    picture = torch.zeros(1, 3, SIDE_PX, SIDE_PX)
    with torch.no_grad():
        network(picture)  # makes its anchors
        converted = openvino.convert_model(torch.export.export(network, (picture,)))
    converted.reshape(list(picture.shape))
    folder.mkdir()
    openvino.save_model(converted, folder / "yolo11n.xml")
    facts = {"task": "detect", "stride": 32, "batch": 1, "imgsz": [SIDE_PX, SIDE_PX]}
    (folder / "metadata.yaml").write_text(yaml.safe_dump(facts | {"names": dict(network.names)}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
