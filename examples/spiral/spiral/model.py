"""A network with one hidden layer, trained by gradient descent."""

from pathlib import Path

import numpy as np

from .data import Labels, Points


class Network:
    def __init__(self, inputs: int, hidden: int, classes: int) -> None:
        random = np.random.default_rng(0)
        self.w1, self.b1 = random.normal(0, 1, (inputs, hidden)), np.zeros(hidden)
        self.w2, self.b2 = random.normal(0, 0.1, (hidden, classes)), np.zeros(classes)

    def predict(self, points: Points) -> Labels:
        labels: Labels = self._forward(points)[1].argmax(axis=1)
        return labels

    def step(self, points: Points, labels: Labels, rate: float) -> float:
        """Takes one step down the cross-entropy, and returns what that was before it."""
        hidden, chances = self._forward(points)
        right = np.arange(len(labels)), labels
        loss = -np.log(chances[right]).mean()
        chances[right] -= 1
        outer = chances / len(labels)
        inner = (outer @ self.w2.T) * (hidden > 0)
        self.w2 -= rate * hidden.T @ outer
        self.b2 -= rate * outer.sum(axis=0)
        self.w1 -= rate * points.T @ inner
        self.b1 -= rate * inner.sum(axis=0)
        return float(loss)

    def save(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        np.savez(path, w1=self.w1, b1=self.b1, w2=self.w2, b2=self.b2)

    def _forward(self, points: Points) -> tuple[Points, Points]:
        hidden = np.maximum(0, points @ self.w1 + self.b1)
        scores = hidden @ self.w2 + self.b2
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return hidden, odds / odds.sum(axis=1, keepdims=True)
