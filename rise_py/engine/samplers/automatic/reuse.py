"""An earlier run's screen, carried over to a posterior with more data or another prior."""

import math
from dataclasses import replace

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Workers
from rise_py.engine.optimization.transform import BoundsTransform, TransformedDensity
from rise_py.engine.samplers.automatic.mixture import Mixture
from rise_py.engine.samplers.automatic.pilot import PILOT_CALLS, Ready, pilot, with_tuned_leaps
from rise_py.engine.samplers.automatic.screen import Screen
from rise_py.engine.samplers.automatic.training import Evaluations
from rise_py.engine.samplers.automatic.transition import SurrogateTransition, Tuning
from rise_py.engine.samplers.automatic.warmup import CHAINS
from rise_py.engine.samplers.results import Chains

_ROWS_A_TERM = 12  # in a regression of the screen's error
_KEPT_ACCEPTANCE = 0.7  # of the earlier run's; below it, a new screen is worth its cost


def _mapped(screen: Screen, before: Array, after: Array) -> Screen:
    """In other coordinates, by the straight line in each that best takes the rows `before` to those `after`."""
    gains = after.std(axis=0) / before.std(axis=0) * np.sign(np.sum((before - before.mean(axis=0)) * after, axis=0))
    shifts, old = after.mean(axis=0) - gains * before.mean(axis=0), screen.mixture
    back = np.diag(1 / gains), -shifts / gains
    mixture = Mixture(old.weights, old.means * gains + shifts, old.covariances * np.outer(gains, gains))
    support = screen.support and screen.support.after(*back)
    return replace(screen, mixture=mixture, residual=screen.residual.after(*back), support=support)


def _tilted(screen: Screen, data: Evaluations) -> Screen:
    """Plus the quadratic that fits its errors in the gradients or, without those, the plane that fits the values'.

    Either is taken into the mixture, which stays one of normals.
    """
    centre, d = data.U.mean(axis=0), data.U.shape[1]
    root = np.linalg.cholesky(np.atleast_2d(np.cov(data.U.T)))
    whitening, (base, base_gradients) = np.linalg.inv(root), screen.mixture.with_gradient(data.U)
    features = np.column_stack([np.ones(len(data.U)), (data.U - centre) @ whitening.T])
    if data.gradients is None:
        slope, form = np.linalg.lstsq(features, data.values - base - screen.residual(data.U))[0][1:], np.zeros((d, d))
    else:
        errors = (data.gradients - base_gradients - screen.residual.gradient(data.U)) @ root
        fitted = np.linalg.lstsq(features, errors)[0]
        slope, form = fitted[0], (fitted[1:] + fitted[1:].T) / 2
    return replace(screen, mixture=screen.mixture.tilted(centre, slope @ whitening, whitening.T @ form @ whitening))


def reused(
    f: TransformedDensity, earlier: Chains, X: Array, cost: float, workers: Workers, rng: np.random.Generator
) -> Ready | None:
    """The screen of `earlier`, corrected at its draws `X`. None if it has none, or that no longer serves."""
    state, d = earlier.continuation and earlier.continuation.states[0], len(f.transform.free)
    if not state or state["sampler"] != SurrogateTransition.kind or len(X) < 2 * _ROWS_A_TERM * (d + 1):
        return None
    transform = BoundsTransform(earlier.density.lb, earlier.density.ub)
    if not (np.array_equal(transform.free, f.transform.free) and np.ptp(X[:, transform.free], axis=0).all()):
        return None
    tuning, U = Tuning.restored(state["walker"]), f.transform.coordinates(X)
    trials = f.at_rows(rng.permutation(U)[: _ROWS_A_TERM * (d + 1)], workers, f.density.has_gradient)
    points = [trial for trial in trials if trial.log_density > -math.inf]
    if len(points) < max(len(trials) / 2, CHAINS):
        return None
    try:
        screen = _tilted(_mapped(tuning.screen, transform.coordinates(X), U), Evaluations.of(points))
    except np.linalg.LinAlgError:  # the tilt leaves no normal, so the posterior has moved far
        return None
    screen = with_tuned_leaps(screen, [point.u for point in points[:CHAINS]], rng)
    ready = pilot(f, replace(tuning, screen=screen), points[:CHAINS], PILOT_CALLS, cost, workers, rng)
    before = np.mean([chain.stats.second_stage_ratio for chain in earlier])
    return ready if ready.acceptance > _KEPT_ACCEPTANCE * before else None
