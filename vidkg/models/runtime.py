"""Running one network of a stored model, from any number of threads."""

import os
import threading
from collections.abc import Callable, Hashable
from queue import LifoQueue
from typing import Any, TypeVar, cast

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from vidkg.models.store import StoredModel

Model = TypeVar("Model")
Run = Callable[..., list[NDArray[Any]]]

FLOAT32 = "VIDKG_FLOAT32"
KERNELS_KEPT = 500  # every crop size compiles its own, and the default keeps thousands

_loading = threading.Lock()
_spent = threading.local()


@cached(LRUCache(8), key=lambda key, _: key, condition=threading.Condition())
def _once(_: Hashable, load: Callable[[], Any]) -> Any:
    return load()


def in_memory(key: Hashable, load: Callable[[], Model]) -> Model:
    """Keeps one copy of each model, though spans ask for it at the same moment."""
    return cast(Model, _once(key, load))


def core_count() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def network_time_s() -> float:
    """How long OpenVINO's own threads have worked for the calling thread."""
    return float(getattr(_spent, "seconds", 0.0))


def import_openvino() -> Any:
    import openvino

    # Its bindings look numpy up on first use, and deadlock if two threads do so at once.
    openvino.Tensor(np.zeros(1))
    return openvino


class LazyNetwork:
    """Loads on its first call, since much footage never needs the encoder."""

    def __init__(self, model: StoredModel, part: str, device: str) -> None:
        self._source = model, part, device
        self._run: Run | None = None

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return self.load()(*inputs)

    def load(self) -> Run:
        if self._run is None:
            with _loading:
                load = _on_openvino if self._source[2] == "cpu" else on_torch
                self._run = self._run or load(*self._source)
        return self._run


def _on_openvino(model: StoredModel, part: str, _device: str) -> Run:
    """One single-threaded stream a core: more work a second than all cores on one picture."""
    cores = core_count()
    precision = {"INFERENCE_PRECISION_HINT": "f32"} if os.environ.get(FLOAT32) == "1" else {}
    settings = {
        "CACHE_DIR": str(model.folder / "compiled"),
        "NUM_STREAMS": cores,
        "INFERENCE_NUM_THREADS": cores,
        "ENABLE_CPU_PINNING": False,
        "CPU_RUNTIME_CACHE_CAPACITY": KERNELS_KEPT,
    }
    core = import_openvino().Core()
    compiled = core.compile_model(model.folder / f"{part}.xml", "CPU", settings | precision)
    idle: LifoQueue[Any] = LifoQueue()
    for _ in range(cores):
        idle.put(compiled.create_infer_request())

    def run(*inputs: NDArray[Any]) -> list[NDArray[Any]]:
        request = idle.get()
        try:
            outputs = request.infer(list(inputs)).to_tuple()
            _spent.seconds = network_time_s() + request.latency / 1000
            return list(outputs)
        finally:
            idle.put(request)

    return run


def on_torch(model: StoredModel, part: str, device: str) -> Run:
    import torch

    from vidkg.models import networks

    loaded = networks.load(model.name, model.kind, model.facts["revision"])
    module = loaded.networks[part].module.to(device).eval()
    one_at_a_time = threading.Lock()

    def run(*inputs: NDArray[Any]) -> list[NDArray[Any]]:
        with one_at_a_time, torch.inference_mode():
            output = module(*(torch.tensor(given, device=device) for given in inputs))
        return [part.cpu().numpy() for part in (output if isinstance(output, tuple) else [output])]

    return run
