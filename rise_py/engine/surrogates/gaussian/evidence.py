"""Hyperparameters by marginal likelihood, with weak priors that keep a small design from overfitting."""

import math

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.surrogates.gaussian.process import BEND, JITTER, LINEAR, NUGGET, QUADRATIC, Hyperparameters, Process
from rise_py.engine.surrogates.kernels import covariance

_LONGEST_STEP = 2.0


def hyperprior(d: int) -> tuple[Array, Array]:
    """The means and sds of the normal priors on `Hyperparameters.values`."""
    return (
        np.array([*[math.log(2 * math.sqrt(d))] * d, *[0.0] * d, math.log(1e-6), 0.0, 0.0, -1.0]),
        np.array([*[1.5] * d, *[0.15] * d, 8.0, 4.0, 4.0, 2.5]),
    )


def _prior_scores(hyper: Hyperparameters) -> tuple[Array, Array]:
    means, sds = hyperprior(hyper.d)
    return np.where(np.isfinite(hyper.values), (hyper.values - means) / sds, 0.0), sds


def cost(process: Process) -> float:
    """Minus the log posterior of the hyperparameters, up to a constant that depends on the number of points."""
    warp, n = process.hyper.warp, len(process.y)
    log_stretch = np.log(warp.stretch(process.w))
    return float(
        0.5 * (n - 1) * math.log(process.variance)
        + np.log(process.factor.diagonal()).sum()
        + 0.5 * math.log(process.ones_norm)
        + (n - 1) * log_stretch.mean()
        + 0.5 * np.sum(_prior_scores(process.hyper)[0] ** 2)
    )


def derivatives(process: Process) -> tuple[Array, Array]:
    """The gradient of `cost`, and the average information (Gilmour et al. 1995) as its curvature.

    With P the precision, a the weights and K_j the covariance's derivative, the gradient is
    (tr(P K_j) - a'K_j a / variance) / 2. Both need only tr(P K_j) and the vector K_j a.
    """
    hyper, U, a = process.hyper, process.U, process.weights
    n, d = U.shape
    _, linear, quadratic = hyper.shape
    P = process.precision()
    _, slopes = covariance.covariances(U, process.anchors, hyper.shape)
    norms, dots = process.anchors[-1], U @ U.T
    traces, moved = np.zeros(2 * d + 4), np.zeros((n, 2 * d + 4))

    # A length scale or a skew changes one coordinate u by du, and then
    # K_j = (slopes + linear + 2 * quadratic * dots) * (du v + u dv) - slopes * (u du + v dv).
    scales, skews = hyper.metric
    x = skews * process.T
    bow = np.where(np.abs(x) < 1e-4, 0.5 + x / 3, (x * np.exp(x) - np.expm1(x)) / np.maximum(x**2, 1e-300))
    u, du = np.tile(U, 2), np.hstack([-U, bow * process.T**2 / scales])
    traces[:NUGGET] = -2 * np.einsum("ij,ij->i", P, slopes) @ (u * du)
    moved[:, :NUGGET] = -u * du * (slopes @ a)[:, None] - slopes @ (u * du * a[:, None])
    if linear:
        slopes += linear + 2 * quadratic * dots
    pulled = slopes @ (du * a[:, None])
    moved[:, :NUGGET] += u * pulled - du * np.tile(pulled[:, :d], 2)
    traces[:NUGGET] += 2 * np.einsum("ij,ij->j", np.tile(np.multiply(slopes, P, out=slopes) @ U, 2), du)
    for j, variance in ((LINEAR, linear), (QUADRATIC, quadratic)):
        if variance:
            traces[j], moved[:, j] = variance * np.vdot(P, dots), variance * (dots @ a)
            dots *= dots

    # The noise is the nugget plus a share of the trace.
    noise = np.zeros(2 * d + 4)
    noise[:NUGGET] = 2 * JITTER * (linear + 2 * quadratic * norms) @ (u * du)
    noise[NUGGET:BEND] = hyper.nugget, JITTER * linear * norms.sum(), JITTER * quadratic * norms @ norms
    traces += noise * np.sum(P.diagonal() * process.noisiness)
    moved += np.outer(a * process.noisiness, noise)

    # The bend moves the data instead of the covariance.
    warp = hyper.warp
    z = warp.distance(process.y)
    moved[:, BEND] = -2 * (warp.side * z / (1 + warp.bend * z) - process.w)
    traces[BEND] = 2 * (n - 1) * np.mean(warp.bend * z / (1 + warp.bend * z))

    scores, sds = _prior_scores(hyper)
    fits = a @ moved / process.variance
    information = 0.5 * (process.quadratic_form(moved) / process.variance - np.outer(fits, fits) / (n - 1))
    return 0.5 * (traces - fits) + scores / sds, information + np.diag(sds**-2.0)


def _bounded_step(gradient: Array, curvature: Array) -> Array:
    """Newton's step, damped until no hyperparameter moves by more than `_LONGEST_STEP`."""
    sizes, axes = np.linalg.eigh(curvature)
    along, damping = axes.T @ gradient, 0.0
    while np.abs(step := -axes @ (along / (np.maximum(sizes, 1e-3) + damping))).max() > _LONGEST_STEP:
        damping = 2 * damping + 0.02
    return step


def optimise(process: Process, max_steps: int, tolerance: float) -> Process:
    """Newton steps from `process`, until one promises less than `tolerance` in log likelihood."""
    current, free = cost(process), np.isfinite(process.hyper.values)
    step = previous = np.zeros(np.count_nonzero(free))
    for _ in range(max_steps):
        gradient, curvature = derivatives(process)
        gradient, curvature = gradient[free], curvature[np.ix_(free, free)]
        # The information can be off by a factor of two either way; the last step shows by how much (BFGS).
        if (change := gradient - previous) @ step > 0:
            expected = curvature @ step
            curvature += np.outer(change, change) / (change @ step) - np.outer(expected, expected) / (expected @ step)
        step, previous = _bounded_step(gradient, curvature), gradient
        if not -0.5 * gradient @ step > tolerance:
            break
        for _ in range(5):
            try:
                moved = process.hyper.changed(free, process.hyper.values[free] + step)
                trial = Process(process.T, process.y, moved, process.noisiness)
                gain = current - cost(trial)
            except np.linalg.LinAlgError:
                gain = -math.inf
            slope = float(-gradient @ step)
            if gain > 0.1 * slope:
                break
            step = step * max(0.5 * slope / (slope - gain), 0.15)  # to the low point of a parabola
        else:
            break
        process, current = trial, current - gain
    return process
