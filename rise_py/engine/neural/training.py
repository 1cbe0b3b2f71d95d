"""Training a perceptron by SOAP (Vyas et al. 2024): Adam in the eigenbasis of each layer's gradient covariances."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import linalg, special
from threadpoolctl import threadpool_limits

from rise_py.common.types import Array, Indices, Mask
from rise_py.engine.neural.perceptron import Perceptron

Start = Sequence[int] | Perceptron  # the widths of a new network's hidden layers, or a network to go on from

_BATCH = 128
_RATE, _WARM_UP_STEPS, _WEIGHT_DECAY = 0.01, 30, 0.05
_MOMENTUM, _MEMORY = 0.9, 0.99  # Adam's two betas
_STEPS_A_COVARIANCE, _STEPS_A_BASIS = 4, 40
_HUBER = 0.3  # of the median error: above this a loss grows linearly, so a few wild points cannot take it over


class _Soap:
    """The direction in which one matrix of weights steps."""

    def __init__(self, weights: Any) -> None:
        self._mean, self._square, self._steps = 0 * weights, 0 * weights, 0
        self._bases = [np.eye(size, dtype=weights.dtype) for size in weights.shape]
        self._covariances = [0 * basis for basis in self._bases]

    def __call__(self, gradient: Any) -> Any:
        if self._steps % _STEPS_A_COVARIANCE == 0:
            for covariance, factor in zip(self._covariances, (gradient, gradient.T)):
                covariance += 0.05 * (factor @ factor.T - covariance)
        if self._steps % _STEPS_A_BASIS == _STEPS_A_COVARIANCE:
            bases = [linalg.eigh(each, driver="evd", check_finite=False)[1] for each in self._covariances]
            left, right = bases[0].T @ self._bases[0], self._bases[1].T @ bases[1]
            self._bases, self._mean, self._square = bases, left @ self._mean @ right, left**2 @ self._square @ right**2
        left, right = self._bases
        rotated = left.T @ gradient @ right
        self._steps += 1
        self._mean += (1 - _MOMENTUM) * (rotated - self._mean)
        self._square += (1 - _MEMORY) * (rotated * rotated - self._square)
        unbiased = math.sqrt(1 - _MEMORY**self._steps) / (1 - _MOMENTUM**self._steps)
        return left @ (unbiased * self._mean / (np.sqrt(self._square) + 1e-12)) @ right.T


def _descend(
    network: Perceptron,
    loss_gradient: Callable[[Indices], list[Any]],
    n: int,
    steps: int,
    rng: np.random.Generator,
) -> Perceptron:
    """On shuffled batches of `n` rows, with a rate that falls to 0. The result is in double precision."""
    size, optimisers = min(_BATCH, n), [*map(_Soap, network.layers)]
    order = np.concatenate([rng.permutation(n) for _ in range(math.ceil(steps * size / n))])
    with threadpool_limits(1):  # on matrices this small, threads only wait for each other
        for step in range(steps):
            rate = _RATE * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - step / steps)
            gradients = loss_gradient(order[step * size : (step + 1) * size])
            for layer, optimiser, gradient in zip(network.layers, optimisers, gradients):
                layer -= rate * (optimiser(gradient) + _WEIGHT_DECAY * layer)
    return Perceptron([layer.astype(float) for layer in network.layers])


class _PseudoHuber:
    """The derivative of that loss by rows of errors, with a threshold that follows their median size."""

    def __init__(self) -> None:
        self.typical = 1.0

    def __call__(self, errors: Any, known: Any = slice(None)) -> Any:
        squares = np.einsum("ij,ij->i", errors, errors)
        if len(counted := np.sort(squares[known])):
            self.typical += 0.05 * (max(math.sqrt(counted[len(counted) // 2]), 1e-6) - self.typical)
        return errors / np.sqrt(1 + squares / (_HUBER * self.typical) ** 2)[:, None]


def _first(start: Start, inputs: int, rng: np.random.Generator) -> Perceptron:
    if isinstance(start, Perceptron):
        return Perceptron([layer.astype(np.float32) for layer in start.layers])
    return Perceptron.random(inputs, start, rng)


def train_regressor(
    Z: Array,
    y: Array,
    gradients: Array | None,
    start: Start,
    steps: int,
    rng: np.random.Generator,
    is_ceiling: Mask | None = None,
) -> Perceptron:
    """Fit standardised values and, in the rows that are finite, their gradients (Czarnecki et al. 2017).

    In the rows `is_ceiling`, any output below the value will do.
    """
    network, of_values, of_gradients = _first(start, Z.shape[1], rng), _PseudoHuber(), _PseudoHuber()
    least = np.where(np.zeros(len(y)) if is_ceiling is None else is_ceiling, 0, -np.inf).astype(np.float32)
    inputs, values = Z.astype(np.float32), y.astype(np.float32)
    known = np.zeros(len(y), bool) if gradients is None else np.all(np.abs(gradients) < 1e15, axis=1)
    slopes = None if gradients is None or not known.any() else np.where(known[:, None], gradients, 0).astype(np.float32)

    def loss_gradient(rows: Indices) -> list[Any]:
        unit = of_values.typical  # keeps the gradient's size steady as the errors fall

        def by_values(found: Any) -> Any:
            errors = np.maximum(found - values[rows], least[rows])
            return of_values(errors[:, None], least[rows] < 0)[:, 0] / unit

        if slopes is None:
            return network.loss_gradient(inputs[rows], by_values)
        return network.loss_gradient(
            inputs[rows],
            by_values,
            lambda found: of_gradients((found - slopes[rows]) * known[rows, None], known[rows]) / unit,
        )

    return _descend(network, loss_gradient, len(y), steps, rng)


def train_classifier(
    Z: Array, labels: Mask, widths: Sequence[int], steps: int, rng: np.random.Generator, steepness: float = 1.0
) -> Perceptron:
    """Fit the log odds that a row's label is true, by cross entropy. They are learnt in units of `steepness`."""
    network, inputs = Perceptron.random(Z.shape[1], widths, rng), Z.astype(np.float32)

    def loss_gradient(rows: Indices) -> list[Any]:
        return network.loss_gradient(inputs[rows], lambda odds: special.expit(steepness * odds) - labels[rows])

    return _descend(network, loss_gradient, len(labels), steps, rng).scaled(steepness)
