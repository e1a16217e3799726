"""Fitted estimators as plain arrays, in NumPy's .npz format and with no pickle."""

import io
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Estimator = TypeVar("Estimator")

NOT_KEPT = ("cv_scores_",)


def packed(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpacked(data: bytes) -> Arrays:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))


def under(folder: str, arrays: Mapping[str, Any]) -> Arrays:
    return {f"{folder}/{name}": np.asarray(value) for name, value in arrays.items()}


def within(folder: str, arrays: Arrays) -> Arrays:
    prefix = f"{folder}/"
    return {k.removeprefix(prefix): value for k, value in arrays.items() if k.startswith(prefix)}


def arrays_of(estimator: Any) -> dict[str, Any]:
    """Its parameters as JSON, and its fitted attributes."""
    fitted = {k: v for k, v in vars(estimator).items() if k.endswith("_") and k not in NOT_KEPT}
    return {"parameters": json.dumps(estimator.get_params()), **fitted}


def estimator_of(kind: type[Estimator], arrays: Arrays) -> Estimator:
    estimator = kind(**json.loads(arrays["parameters"].item()))
    for name, value in arrays.items():
        if name.endswith("_"):
            setattr(estimator, name, value if value.ndim else value.item())
    return estimator
