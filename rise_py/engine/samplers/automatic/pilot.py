"""Trial runs that settle how a finished screen is used."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from rise_py.common.types import Array
from rise_py.engine.evaluation import Workers
from rise_py.engine.optimization.transform import Point, TransformedDensity
from rise_py.engine.samplers.automatic.screen import EXTRA_NORMALS, Screen
from rise_py.engine.samplers.automatic.transition import Tuning
from rise_py.engine.samplers.convergence import effective_size

PILOT_CALLS = 200  # they give a rate of acceptance to about 0.03
_SCREEN_STEPS = 1280  # of the run that measures the screen's own autocorrelation
_PATH_ACCEPTANCE = 0.8  # as in Stan
_HAMILTONIAN_RATE = 0.02  # independent draws for each true gradient; a random walk gives 0.3 / d (Roberts et al. 1997)
_LEAPS = 0.02, 1.5  # a shorter one would not finish a path; and on a normal the leapfrog is unstable at 2
_NEARLY_BEST = 0.95  # the shortest walk this efficient is taken, in case an evaluation is quicker than `cost` says
_LONGEST = 64  # steps on the screen in one proposal
# Seconds, as constants so that the clock never changes a result: a move's overhead, a gradient's, and a multiplication.
_OVERHEAD, _GRADIENT, _MULTIPLICATION = 1e-5, 2e-7, 1e-10


class Ready(NamedTuple):
    """A `tuning`, points for chains to start from, and the share of proposals that they may expect to have accepted."""

    tuning: Tuning
    points: list[Point]
    acceptance: float


def with_tuned_leaps(screen: Screen, starts: Sequence[Array], rng: np.random.Generator) -> Screen:
    """By Robbins and Monro's method, at no true evaluation."""
    for _ in range(6):
        tally = np.zeros((len(screen.leaps), 3))
        for u in starts:
            screen.steps(u, rng.standard_normal((3, len(u) + EXTRA_NORMALS)), tally=tally)
        gaps = (tally[:, 0] - _PATH_ACCEPTANCE * tally[:, 1]) / (tally[:, 1] + 3)
        screen = replace(screen, leaps=np.clip(screen.leaps * np.exp(1.5 * gaps), *_LEAPS))
    return screen


def pilot(
    f: TransformedDensity,
    tuning: Tuning,
    points: list[Point],
    calls: int,
    cost: float,
    workers: Workers,
    rng: np.random.Generator,
) -> Ready:
    """Run the screen alone from `points`, and spend `calls` on its draws. A true evaluation takes `cost` seconds."""
    screen, d = tuning.screen, len(points[0].u)
    tally, paths = np.zeros((len(screen.leaps), 3)), np.empty((len(points), _SCREEN_STEPS // len(points), d))
    for path, (u, *_) in zip(paths, points):
        for k, noise in enumerate(rng.standard_normal((len(path), 1, d + EXTRA_NORMALS))):
            path[k] = u = screen.steps(u, noise, tally=tally)[0]
    paths = paths[:, paths.shape[1] // 8 :]
    trials = f.at_rows(rng.permutation(paths.reshape(-1, d))[:calls], workers)
    excess = np.array([trial.log_density - screen(trial.u) for trial in trials])
    if np.count_nonzero(excess > -math.inf) < len(points):  # too little is known of the screen to rely on it
        middle = np.median([point.log_density - screen(point.u) for point in points])
        return Ready(replace(tuning, threshold=float(middle)), points, math.nan)

    def accepted_from(level: float) -> float:
        return float(np.exp(np.minimum(excess - level, 0)).mean())

    # Local moves take over where a proposal passes more seldom than they would give an independent draw for a call.
    rate = min(_HAMILTONIAN_RATE if f.density.has_gradient else 0.3 / d, np.mean(excess > -math.inf) / 10)
    threshold = scipy.optimize.brentq(
        lambda t: accepted_from(t) - rate, excess[excess > -math.inf].min(), excess.max() + 50
    )
    acceptance = float(
        scipy.special.softmax(excess) @ [accepted_from(level) if level > -math.inf else 0 for level in excess]
    )

    # The length that gives most effective draws in a second, if the slowest series is an autoregression. Distances
    # from the middle count too: a path that overshoots flatters the means, but not the spreads.
    series = np.dstack([paths, np.abs(paths - np.median(paths, axis=(0, 1)))])
    time = paths[..., 0].size / min(effective_size(series[..., j]) for j in range(2 * d))
    lengths = np.arange(1, _LONGEST + 1)
    correlation = 1 - acceptance * (1 - max((time - 1) / (time + 1), 0) ** lengths)
    step = tally[:, 2].sum() / tally[:, 1].sum() * (screen.multiplications * _MULTIPLICATION + _GRADIENT)
    efficiency = (1 - correlation) / (1 + correlation) / (cost + _OVERHEAD + lengths * step)
    length = int(lengths[np.argmax(efficiency >= _NEARLY_BEST * efficiency.max())])
    # Importance resampling, without replacement, gives nearly posterior draws to start from.
    chosen = np.argsort(-excess - rng.gumbel(size=len(trials)))[: len(points)]
    return Ready(replace(tuning, length=length, threshold=threshold), [trials[k] for k in chosen], acceptance)
