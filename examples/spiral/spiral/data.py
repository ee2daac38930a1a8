"""Reads the data: 300 synthetic points, on three noisy arms."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from typing import TypeAlias

Points: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int64]


def load(path: Path) -> tuple[Points, Labels]:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :2], table[:, 2].astype(np.int64)
