"""Converts a model to OpenVINO: `python -m vidkg.models.convert KIND NAME FOLDER`."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

from vidkg.errors import VidkgError
from vidkg.models import networks
from vidkg.models.runtime import import_openvino
from vidkg.models.store import FACTS, PROBLEM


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
    shapes = ({1: free, 2: free},) if network.any_size else None
    with torch.no_grad():
        program = torch.export.export(network.module.eval(), network.example, dynamic_shapes=shapes)
    openvino = import_openvino()
    model = openvino.convert_model(program)
    first = [1, -1, -1, 3] if network.any_size else list(network.example[0].shape)
    model.reshape(dict(enumerate([first, *(list(given.shape) for given in network.example[1:])])))
    openvino.save_model(model, path)


def main(kind: str, name: str, folder: str) -> None:
    warnings.simplefilter("ignore")
    try:
        convert(kind, name, Path(folder))
    except Exception as error:  # three libraries, each with errors of its own, judge the model
        first_line = str(error).strip().partition("\n")[0][:300]
        prefix = "" if isinstance(error, VidkgError) else f"{type(error).__name__}: "
        (Path(folder) / PROBLEM).write_text(prefix + first_line)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
