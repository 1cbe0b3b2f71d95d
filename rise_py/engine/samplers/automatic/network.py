"""Fitting the screen to true values: a quadratic by least squares, and a small network for what it misses."""

from typing import Any, NamedTuple

import numpy as np

from rise_py.common.types import Array

_BATCH = 128
_MOST_QUADRATIC_TERMS = 2000
_EPOCHS, _MOST_STEPS = 40, 8000
# Errors count in full between these limits. Too low a screen is the worse fault: it makes a chain stick.
_TOO_LOW, _TOO_HIGH = -2.0, 0.5


class Network(NamedTuple):
    """z'Az/2 + b'z + level + v @ sqrt(1 + (W z + c)^2)."""

    A: Array
    b: Array
    level: Array
    W: Array
    c: Array
    v: Array

    @classmethod
    def normal(cls, root: Array, rng: np.random.Generator) -> "Network":
        """A standard normal, with hidden units that do nothing yet. The parameters are `root` @ z.

        Skewness mostly lies along single parameters, so two units start along each.
        """
        d = len(root)
        axes = root / np.linalg.norm(root, axis=1, keepdims=True)
        others = -(-(3 * d + 24) // 8) * 8 - 2 * d
        W = 0.7 * np.vstack([axes, axes, rng.standard_normal((others, d)) / np.sqrt(d)])
        c = np.concatenate([np.ones(d), -np.ones(d), rng.standard_normal(others)])
        return cls(-np.eye(d), np.zeros(d), np.zeros(1), W, c, np.zeros(len(c)))

    def __call__(self, Z: Array) -> Array:
        quadratic = np.einsum("ij,ij->i", 0.5 * Z @ self.A + self.b, Z)
        return quadratic + self.level + np.sqrt(1 + (Z @ self.W.T + self.c) ** 2) @ self.v

    def reframed(self, matrix: Array, shift: Array) -> "Network":
        """The same function of y, where z = matrix @ y + shift."""
        level = self.level + (0.5 * shift @ self.A + self.b) @ shift
        b = (self.A @ shift + self.b) @ matrix
        return Network(matrix.T @ self.A @ matrix, b, level, self.W @ matrix, self.c + self.W @ shift, self.v)


def refit_quadratic(network: Network, Z: Array, y: Array, floor: float) -> Network:
    """Add the quadratic that robust least squares finds in the residuals, shrunk so that few points change little."""
    d = Z.shape[1]
    i, j = np.triu_indices(d) if d * d < 2 * _MOST_QUADRATIC_TERMS else np.diag_indices(d)
    fitted = network(Z)
    middle = np.median((y - fitted)[y > floor])
    residuals = y - fitted - middle
    roots = np.sqrt(
        _matters(y, fitted + middle, floor)
        / np.maximum(1, np.abs(residuals) / (2 * np.median(np.abs(residuals)) + 1e-9))
    )
    features = np.column_stack([np.ones(len(Z)), Z, Z[:, i] * Z[:, j] - (i == j)]) * roots[:, None]
    strengths, axes = np.linalg.eigh(features.T @ features)
    values = roots * residuals
    along = values @ features @ axes
    # The shrinkage is chosen by generalised cross-validation.
    shrunk = strengths + np.geomspace(1e-3, 1e5, 33)[:, None]
    misfit = values @ values - np.sum(along**2 * (2 * shrunk - strengths) / shrunk**2, axis=1)
    freedom = np.maximum(np.count_nonzero(roots) - 1.4 * np.sum(strengths / shrunk, axis=1), 1e-9)
    found = axes @ (along / shrunk[np.argmin(np.maximum(misfit, 1e-9 * values @ values) / freedom**2)])
    constant, b, form = np.split(found, [1, 1 + d])
    A = np.zeros((d, d))
    A[i, j] = form
    level = network.level + middle + constant - np.trace(A)
    return network._replace(A=network.A + A + A.T, b=network.b + b, level=level)


def _matters(y: Array, fitted: Array, floor: float) -> Array:
    """A point's weight fades as both it and its fit sink to `floor`, where the screen need only be low."""
    return np.clip(1.5 - 1.5 * np.maximum(y, fitted) / floor, 0, 1) ** 2


def train(network: Network, Z: Array, y: Array, floor: float, rng: np.random.Generator) -> Network:
    """Adam on a Huber loss, in single precision, with a learning rate that falls to zero."""
    misfit = np.quantile(np.abs(network(Z) - y)[y > floor], 0.9)
    steps = int(np.clip(_EPOCHS * len(y) // _BATCH, np.clip(600 * misfit, 200, 2000), _MOST_STEPS))
    rate = min(0.1 / Z.shape[1], 0.03)
    flat: Any = np.concatenate([part.ravel() for part in network]).astype(np.float32)
    gradient, mean, square = 0 * flat, 0 * flat, 0 * flat
    ends = np.cumsum([part.size for part in network])[:-1]
    (A, b, level, W, c, v), slopes = (
        Network(*(piece.reshape(part.shape) for piece, part in zip(np.split(vector, ends), network)))
        for vector in (flat, gradient)
    )
    single: Any = np.float32
    Z, y, floor = Z.astype(single), y.astype(single), single(floor)
    # The quadratic has many entries that each act on every point, so it takes smaller steps.
    rates = np.concatenate([np.full(part.size, 0.1 if part is network.A else 1.0, np.float32) for part in network])
    for step, rows in enumerate(rng.integers(len(y), size=(steps, _BATCH)), start=1):
        z = Z[rows]
        inner = z @ W.T + c
        outer = np.sqrt(1 + inner * inner)
        fitted = np.einsum("ij,ij->i", 0.5 * z @ A + b, z) + level + outer @ v
        errors = (fitted - y[rows]).clip(_TOO_LOW, _TOO_HIGH) * _matters(y[rows], fitted, floor)
        pulled = inner / outer * v * errors[:, None]
        slopes.A[:], slopes.b[:], slopes.level[:] = z.T @ (z * errors[:, None]), errors @ z, errors.sum()
        slopes.W[:], slopes.c[:], slopes.v[:] = pulled.T @ z, pulled.sum(axis=0), errors @ outer
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        pace = rate * min(step / 30, 1.0) * (1 - step / steps)
        flat -= pace * rates * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return Network((A + A.T).astype(float) / 2, *(part.astype(float) for part in (b, level, W, c, v)))
