"""A multilayer perceptron with SiLU units and one linear output."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rise_py.common.types import Array

_ROWS_AT_ONCE = 512  # keeps a layer's activations in the processor's cache
_GAIN = 1.5  # of the first weights; SiLU halves small inputs


def _sigmoid(a: Any) -> Any:
    s = np.tanh(0.5 * a)
    s += 1
    s *= 0.5
    return s


class Perceptron:
    """Each of `layers` is a matrix of weights above a row of biases. Inputs have a row for each point."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self.layers = list(layers)

    @classmethod
    def random(cls, inputs: int, widths: Sequence[int], rng: np.random.Generator) -> "Perceptron":
        """In single precision, which trains twice as fast. The output starts near 0."""
        layers = [
            np.vstack([rng.normal(0, _GAIN / math.sqrt(before), (before, after)), rng.normal(0, 0.3, after)])
            for before, after in itertools.pairwise([inputs, *widths, 1])
        ]
        layers[-1] *= 0.05
        return cls([layer.astype(np.float32) for layer in layers])

    def after(self, matrix: Array, shift: Array) -> "Perceptron":
        """This function of Y, where its input is Y @ matrix + shift."""
        weights, bias = self.layers[0][:-1], self.layers[0][-1]
        return Perceptron([np.vstack([matrix @ weights, shift @ weights + bias]), *self.layers[1:]])

    def scaled(self, factor: float, shift: float = 0.0) -> "Perceptron":
        """factor * this function + shift."""
        last = factor * self.layers[-1]
        last[-1] += shift
        return Perceptron([*self.layers[:-1], last])

    def features(self, Z: Array) -> Array:
        """The last hidden layer, in the precision of `Z`."""
        for layer in self.layers[:-1]:
            layer = layer.astype(Z.dtype, copy=False)
            Z = Z @ layer[:-1]
            Z += layer[-1]
            Z *= _sigmoid(Z)
        return Z

    def __call__(self, Z: Array) -> Array:
        weights, bias, values = self.layers[-1][:-1, 0], self.layers[-1][-1, 0], np.empty(len(Z))
        for start in range(0, len(Z), _ROWS_AT_ONCE):
            values[start : start + _ROWS_AT_ONCE] = self.features(Z[start : start + _ROWS_AT_ONCE]) @ weights + bias
        return values

    def _forward(self, Z: Any) -> tuple[list[Any], list[Any], list[Any]]:
        """Each layer's input, and the hidden units' first and second derivatives."""
        inputs, slopes, curvatures = [Z], [], []
        for layer in self.layers[:-1]:
            a = inputs[-1] @ layer[:-1] + layer[-1]
            s = _sigmoid(a)
            inputs.append(a * s)
            rest = 1 - s
            excess = inputs[-1] * rest
            slopes.append(s + excess)
            curvatures.append(rest * (s + slopes[-1]) - s * excess)
        return inputs, slopes, curvatures

    def _backward(self, slopes: list[Any]) -> list[Any]:
        """The output's gradient by each layer's input."""
        gradients = [self.layers[-1][:-1].T]
        for layer, slope in zip(self.layers[-2::-1], slopes[::-1]):
            gradients.insert(0, (gradients[0] * slope) @ layer[:-1].T)
        return gradients

    def gradient(self, Z: Array) -> Array:
        return self._backward(self._forward(Z)[1])[0]

    def loss_gradient(
        self, Z: Any, by_values: Callable[[Any], Any], by_gradients: Callable[[Any], Any] | None = None
    ) -> list[Any]:
        """Of a loss by each layer. The two functions give its derivative by the outputs, and by their gradients.

        The second part is double backpropagation (Drucker and Le Cun 1992): a tangent runs forward through the layers.
        """
        inputs, slopes, curvatures = self._forward(Z)
        found, direct = [np.zeros_like(layer) for layer in self.layers], [0.0] * len(slopes)
        if by_gradients is not None:
            gradients = self._backward(slopes)
            tangent = by_gradients(gradients[0])
            for k, slope in enumerate(slopes):
                found[k][:-1] = tangent.T @ (gradients[k + 1] * slope)
                tangent = tangent @ self.layers[k][:-1]
                direct[k] = tangent * gradients[k + 1] * curvatures[k]
                tangent *= slope
            found[-1][:-1, 0] = tangent.sum(axis=0)
        adjoint = by_values(inputs[-1] @ self.layers[-1][:-1, 0] + self.layers[-1][-1, 0])[:, None]
        for k in range(len(slopes), -1, -1):
            found[k][:-1] += inputs[k].T @ adjoint
            found[k][-1] = adjoint.sum(axis=0)
            if k:
                adjoint = (adjoint @ self.layers[k][:-1].T) * slopes[k - 1] + direct[k - 1]
        return found
