"""Copies what the native module cannot read in place into an array that it can."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def points(value: ArrayLike) -> NDArray[Any]:
    """Returns x, y and z as packed rows of native floats."""
    array = np.asanyarray(value, dtype=np.float64 if isinstance(value, (list, tuple)) else None)
    if {"x", "y", "z"} <= set(array.dtype.names or ()):
        fields: Any = array
        array = np.ma.column_stack([fields[axis].ravel() for axis in "xyz"])
    if array.dtype.kind != "f" or array.dtype.itemsize not in (4, 8):
        what = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise TypeError(f"the points are of type {what}; give an array of float32 or float64")
    if array.ndim != 2 or array.shape[1] < 3:
        raise ValueError(
            f"the points have the shape {array.shape}; give N x 3 or wider, x y z first"
        )
    if array.shape[0] in (3, 4) and array.shape[1] > 16:
        raise ValueError(f"the points have the shape {array.shape}; transpose them to one a row")
    return np.array(np.ma.filled(array[:, :3], np.nan), array.dtype.newbyteorder("="), order="C")


def numbers(value: ArrayLike) -> NDArray[np.float64]:
    """Returns a pose or a column of times as packed doubles."""
    array = np.asarray(value)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"expected numbers, not {type(value).__name__} of type {array.dtype}")
    return np.array(array, np.float64, order="C")
