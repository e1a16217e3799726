"""Converts a model to OpenVINO."""

import json
import os
import warnings
from pathlib import Path

import numpy as np

from vidkg.errors import VidkgError
from vidkg.models import int8, networks
from vidkg.models.runtime import import_openvino
from vidkg.models.store import FACTS

SMALL_NETWORK = 10**7  # weights; a smaller one is quick as it is, and bears rounding less well


def convert(kind: str, name: str, folder: Path) -> None:
    loaded = networks.load(name, kind)
    for part, network in loaded.networks.items():
        _export(network, folder / f"{part}.xml")
    for part, table in loaded.tables.items():
        np.save(folder / f"{part}.npy", table.astype(np.float16))
    if loaded.tokenizer:
        loaded.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / FACTS).write_text(json.dumps(loaded.facts))


def _export(network: networks.Network, path: Path) -> None:
    import torch

    # A fixed-shape export would accept other sizes silently and return wrong boxes.
    free = torch.export.Dim.AUTO
    axes: list[dict[int, object]] = [{} for _ in network.example]
    if network.any_size:
        axes[0] = {1: free, 2: free}
    if network.any_count:
        axes[-1] = {0: free}
    shapes = tuple(each or None for each in axes)
    with torch.no_grad():
        program = torch.export.export(network.module.eval(), network.example, dynamic_shapes=shapes)
    openvino = import_openvino()
    model = openvino.convert_model(program)
    sizes = [
        [-1 if axis in open_axes else size for axis, size in enumerate(given.shape)]
        for given, open_axes in zip(network.example, axes, strict=True)
    ]
    model.reshape(dict(enumerate(sizes)))
    weight_count = sum(each.numel() for each in network.module.parameters())
    if network.to_int8 and int8.is_faster_here() and weight_count > SMALL_NETWORK:
        model = network.to_int8(model)
    openvino.save_model(model, path)


def convert_quietly(kind: str, name: str, folder: Path) -> None:
    """For a worker process, whose standard output it discards."""
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        convert(kind, name, folder)
    except Exception as error:  # three libraries, each with errors of its own, judge the model
        first_line = str(error).strip().partition("\n")[0][:300]
        prefix = "" if isinstance(error, VidkgError) else f"{type(error).__name__}: "
        raise VidkgError(prefix + first_line) from None
