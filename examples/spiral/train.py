"""Trains a small network to tell the three arms of a spiral apart, and plots what it has learnt."""

import argparse
from pathlib import Path

from spiral import data, plot
from spiral.model import Network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=1.0, help="the learning rate")
    options = parser.parse_args()

    points, labels = data.load(Path(__file__).parent / "data" / "spiral.csv")
    network = Network(inputs=2, hidden=64, classes=3)
    losses = []
    for epoch in range(1, options.epochs + 1):
        losses.append(network.step(points, labels, options.rate))
        if epoch % 200 == 0 or epoch == options.epochs:
            accuracy = (network.predict(points) == labels).mean()
            print(f"epoch {epoch:4}  loss {losses[-1]:.4f}  accuracy {accuracy:.0%}")
            network.save(Path("checkpoints") / "latest.npz")
    plot.save(Path("spiral.png"), network, points, labels, losses)


if __name__ == "__main__":
    main()
