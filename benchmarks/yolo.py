"""The fastest peer: YOLO11n in 8 bits on OpenVINO, on every frame. Untrained, so speed only.

`python -m benchmarks.yolo FOLDER` builds the model there, and `... FOLDER VIDEO` runs it. The run
ends at the network's raw output, so the peer pays for neither box suppression nor tracking.
"""

import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

WIDTH_PX, HEIGHT_PX = 640, 384
MODEL = "yolo11n-int8.xml"
CALIBRATION_CLIPS = "motorway-720p", "detrac-intersection"
FLOAT_CONVOLUTIONS = 1  # OpenVINO leaves a small depthwise one in floats
LEAST_AGREEMENT = 0.5  # of the 8-bit network's output with the float one's, as a correlation


def main(folder: Path, video: Path | None = None) -> None:
    os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1")
    if video:
        print(f"{run(folder, video)} frames")
    elif not (folder / MODEL).exists():
        build(folder)


def run(folder: Path, video: Path) -> int:
    """Detects in every frame, and returns how many there were."""
    import openvino

    requests, done = openvino.AsyncInferQueue(compiled(folder / MODEL, folder / "compiled")), []
    requests.set_callback(lambda _, number: done.append(number))
    for number, picture in enumerate(pictures(video)):
        requests.start_async(picture[None], number)
    requests.wait_all()
    return len(done)


def pictures(video: Path) -> Iterator[np.ndarray]:
    scaler = VideoReformatter()  # a frame's own would be set up anew each time
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        for frame in container.decode(video=0):
            scaled = scaler.reformat(
                frame, WIDTH_PX, HEIGHT_PX, "rgb24", interpolation="FAST_BILINEAR"
            )
            yield scaled.to_ndarray()


def compiled(model, cache: Path | str = ""):
    """With a stream of one thread for each core."""
    import openvino

    cores = len(os.sched_getaffinity(0))
    settings = {"NUM_STREAMS": cores, "INFERENCE_NUM_THREADS": cores, "CACHE_DIR": cache}
    settings |= {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_HYPER_THREADING": "YES"}
    return openvino.Core().compile_model(model, "CPU", {k: str(v) for k, v in settings.items()})


def build(folder: Path) -> None:
    import nncf
    import openvino

    from benchmarks.common import video_of

    folder.mkdir(parents=True, exist_ok=True)
    clips = map(video_of, CALIBRATION_CLIPS)
    samples = [each.copy() for clip in clips for each in islice(pictures(clip), 0, 160, 40)]
    exact = with_preprocessing(converted(np.stack(samples), folder))
    batches = [each[None] for each in samples]
    quantised = nncf.quantize(
        exact, nncf.Dataset(batches), preset=nncf.QuantizationPreset.MIXED, subset_size=len(batches)
    )
    check(exact, quantised, batches)
    openvino.save_model(quantised, folder / MODEL, compress_to_fp16=False)


def converted(samples: np.ndarray, folder: Path):
    """What Ultralytics' own export does, which needs a torch that still has `jit.trace`."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder))
    import openvino
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    network = YOLO("yolo11n.yaml").model
    batch = torch.from_numpy(samples).permute(0, 3, 1, 2).contiguous() / 255
    with torch.no_grad():
        # Untrained, the signal dies out within a few layers, unless they are normalised to it.
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                layer.bias.fill_(1.0)  # where SiLU is nearly straight, so that errors do not grow
                layer.weight.fill_(0.5)
        network.train()(batch)
        network = network.eval().fuse(verbose=False)
        network.model[-1].export, network.model[-1].format = True, "openvino"
        network(picture := batch[:1])  # makes its anchors
        model = openvino.convert_model(torch.export.export(network, (picture,)))
    model.reshape(list(picture.shape))
    return model


def with_preprocessing(model):
    """Makes it take the bytes of an RGB picture."""
    from openvino import Layout, Type
    from openvino.preprocess import PrePostProcessor

    steps = PrePostProcessor(model)
    steps.input().tensor().set_element_type(Type.u8).set_layout(Layout("NHWC"))
    steps.input().model().set_layout(Layout("NCHW"))
    steps.input().preprocess().convert_element_type(Type.f32).scale(255.0)
    return steps.build()


def check(exact, quantised, batches: list[np.ndarray]) -> None:
    """Refuses a network that lost convolutions, runs them in floats, or ignores the picture."""
    total = sum("Convolution" in node.get_type_name() for node in exact.get_ops())
    networks = compiled(exact), compiled(quantised)
    layers = [node.get_rt_info() for node in networks[1].get_runtime_model().get_ops()]
    precisions = [
        each["runtimePrecision"].astype(str)
        for each in layers
        if each["layerType"].astype(str) == "Convolution"
    ]
    in_8_bits = sum(each in ("u8", "i8") for each in precisions)
    outputs = np.array([[network(batch)[0] for batch in batches] for network in networks])
    by_picture = outputs - outputs.mean(axis=1, keepdims=True)
    agreement = np.corrcoef(by_picture.reshape(2, -1))[0, 1]
    found = f"{in_8_bits} of {total} convolutions run in 8 bits; agreement {agreement:.2f}"
    if in_8_bits < total - FLOAT_CONVOLUTIONS or not agreement >= LEAST_AGREEMENT:
        raise SystemExit(f"The quantised network is no fair peer: {found}")
    print(found)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
