"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), for arrays of chains by draws."""

import math

import numpy as np
from scipy import fft, special

from rise_py.common.types import Array

SMALLEST_ESS = 100  # below it, Monte Carlo errors are themselves unreliable


def _halves(draws: Array) -> Array:
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, draws.shape[1] - half :]])


def _normal_scores(draws: Array) -> Array:
    _, places, counts = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return special.ndtri((ranks - 0.375) / (draws.size + 0.25))[places].reshape(draws.shape)


def _rhat(draws: Array) -> float:
    n, within = draws.shape[1], draws.var(axis=1, ddof=1).mean()
    return math.sqrt((n - 1) / n + draws.mean(axis=1).var(ddof=1) / within) if within > 1e-20 else math.inf


def effective_size(draws: Array) -> float:
    """By Geyer's initial monotone sequence. Draws that never change count as one."""
    chains, n = draws.shape
    if np.ptp(draws) == 0:
        return 1.0
    size = fft.next_fast_len(2 * n, real=True)
    spectrum = np.abs(fft.rfft(draws - draws.mean(axis=1, keepdims=True), size)) ** 2
    autocovariance = fft.irfft(spectrum.mean(axis=0), size)[:n] / n
    variance = autocovariance[0] + (draws.mean(axis=1).var(ddof=1) if chains > 1 else 0.0)
    correlation = 1 - (autocovariance[0] * n / (n - 1) - autocovariance) / variance
    correlation[0] = 1.0
    pairs = correlation[: n - n % 2].reshape(-1, 2).sum(axis=1)
    stop = int(np.argmax(np.append(pairs[:-1] <= 0, True)))
    time = 2 * np.minimum.accumulate(pairs[:stop]).sum() - 1 + max(correlation[2 * stop], 0.0)
    return float(draws.size / max(time, 1 / math.log10(draws.size)))


def diagnose(draws: Array) -> tuple[float, float, float, float]:
    """R-hat, and the effective sizes for the bulk, the tails and the mean."""
    if draws.shape[1] < 4:
        return math.nan, 1.0, 1.0, 1.0
    halves = _halves(draws)
    scores, (low, middle, high) = _normal_scores(halves), np.quantile(draws, [0.05, 0.5, 0.95])
    rhat = max(_rhat(scores), _rhat(_normal_scores(np.abs(halves - middle))))
    tail = min(effective_size((halves <= low).astype(float)), effective_size((halves <= high).astype(float)))
    return rhat, effective_size(scores), tail, effective_size(halves)


def highest_density_interval(draws: Array, level: float) -> tuple[float, float]:
    ordered = np.sort(draws, axis=None)
    span = min(int(level * len(ordered)), len(ordered) - 1)
    first = int(np.argmin(ordered[span:] - ordered[: len(ordered) - span]))
    return float(ordered[first]), float(ordered[first + span])
