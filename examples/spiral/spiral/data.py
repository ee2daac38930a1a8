"""Reads the data: 300 synthetic points, on three noisy arms."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Labels = NDArray[np.int64]


def load(path: Path) -> tuple[Points, Labels]:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :2], table[:, 2].astype(np.int64)
