"""Draws the loss, and the regions that the network has learnt."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .data import Labels, Points
from .model import Network


def save(path: Path, network: Network, points: Points, labels: Labels, losses: list[float]) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    curve, regions = figure.subplots(1, 2)
    curve.plot(losses)
    curve.set(xlabel="epoch", ylabel="loss", yscale="log")

    xs, ys = np.meshgrid(np.linspace(-1.1, 1.1, 200), np.linspace(-1.1, 1.1, 200))
    guesses = network.predict(np.column_stack([xs.ravel(), ys.ravel()]))
    regions.contourf(xs, ys, guesses.reshape(xs.shape), levels=[-0.5, 0.5, 1.5, 2.5], alpha=0.3)
    regions.scatter(points[:, 0], points[:, 1], c=labels, s=12)
    regions.set(aspect="equal")
    figure.savefig(path)
