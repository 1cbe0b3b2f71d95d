"""A small result of each kind that can be saved, and what users can see of it.

`python tests/keepsakes.py FOLDER` saves them in a new folder under tests/engine/saved, with what they showed. Do
that when the format gains a kind or a field. Never rewrite a folder: it stands for the files that users hold.
"""

import json
import math
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import symengine as se
from scipy import stats
from sklearn import linear_model, neural_network, pipeline, preprocessing

from rise_py import JointPrior, Model, emulate, fit, morris, sample, save, sensitivity
from rise_py.engine import samplers
from rise_py.engine.evaluation import Design, RestrictedPrior
from rise_py.engine.inversion import coverage
from rise_py.engine.inversion.guided import guided
from rise_py.engine.surrogates import (
    active_subspace,
    compare,
    doe,
    ei_maximize,
    gp,
    hierarchical,
    network,
    pce,
    regressor,
)

PRIORS = {"rho": (0.6, 0.5, 0.2, "beta"), "sig": (0.5, 0.5, 0.4, "inv_gamma"), "ü $x": (0.5, 0, 1)}
POINTS = np.array([[0.3, 0.4, 0.2], [0.7, 1.1, 0.9], [0.5, 0.2, 0.6]])
BOX = [0, 0], [1, 2]
SAMPLERS = {
    "rwmh": (samplers.rwmh, {"da_surrogate": np.max, "burnin": 200, "thinning": 2}),
    "imh": (samplers.imh, {"burnin": 50}),
    "apt": (samplers.apt, {"H": 2, "burnin": 50}),
    "slice": (samplers.slice, {"burnin": 10}),
    "ensemble": (samplers.ensemble, {"nchain": 4, "burnin": 5}),
    "automatic": (samplers.automatic, {"nchain": 1, "warmup": 300, "starts": 1}),
}


def surface(x):
    return math.nan if x[2] > 0.95 else -2 * (x[0] - 0.5) ** 2 * (1 + x[2]) - math.log(x[1]) ** 2 + math.sin(3 * x[2])


def curve(x):
    return x[0] * np.exp(-x[1] * np.arange(5)) + x[2]


def every_prior():
    return JointPrior(
        PRIORS
        | {
            "cut": (10.1, 0.0, 1.0, "normal", 10, 11),
            "held": (1, 1, 1),
            "scipy": stats.triang(0.3, 1, 2),
            "code": (0.5, 0, 1, lambda x: 2 * x),
            ("p", "q"): stats.dirichlet([2, 3, 4]),
        }
    )


def results():
    """By the name of its file."""
    m, X = Model(surface, PRIORS), doe(n=24, priors=PRIORS, rng=0)
    design = Design.from_values(X, list(map(surface, X)), m.priors)
    curves = fit(gp(priors=PRIORS), X, list(map(curve, X)), noise=0.01, modes=2)
    ridge = pipeline.make_pipeline(preprocessing.PolynomialFeatures(2), linear_model.Ridge(0.1))
    nested = hierarchical(priors=PRIORS, switches={1: 0.0}, extra={1: [2]})
    runs = nested.doe(base=8, extended=8, rng=0)
    perceptron = neural_network.MLPRegressor(hidden_layer_sizes=(4,), solver="lbfgs", max_iter=30)
    correlated = JointPrior(PRIORS | {("rho", "ü $x"): 0.5, ("sig",): "noise"})
    climbed = replace(design.with_gradients(X), ascent=design.rows(slice(2)).with_gradients(X[:2]))
    return {
        "network": fit(network(priors=PRIORS, log_prior=PRIORS), climbed),
        "correlated": correlated,
        "over": emulate(m, target=math.fsum, over=correlated.sample(60, rng=0), order=1, rng=0),
        "shapley": emulate(math.fsum, priors=correlated, order=1, rng=0).sobol(),
        "prior": every_prior(),
        "restricted": RestrictedPrior(m.priors, (x := se.symbols("a@ b@ c@")), [x[1] - se.exp(x[0]) / 5]),
        "design": design,
        "pce": fit(pce(priors=PRIORS, qnorm=0.9), design),
        "sparse": fit(pce(priors=PRIORS, order="auto"), design),
        "gp": (process := fit(gp(priors=PRIORS), design).refine(surface, 2, rounds=1, rng=0)),
        "curves": curves,
        "regressors": [fit(regressor(each, priors=PRIORS), design) for each in ("neighbours", ridge, perceptron)],
        "hierarchical": fit(nested, runs, np.sin(runs[:, 0]) + runs[:, 1] ** 0.7 * np.exp(runs[:, 2])),
        "mode": m.estimate(estim_parallel=1).estimation,
        "maximum": ei_maximize(surface, priors=PRIORS, budget=6, rng=0),
        "sensitivity": sensitivity(m, design=design, method="pce"),
        "morris": morris(m, trajectories=3, rng=0),
        "subspace": active_subspace(process, nsamples=16),
        "comparison": compare(design.rows(slice(18)), design.rows(slice(18, None)), families=["linear"]),
        "coverage": coverage(curves, curve, 0.3, repeats=1, error="none", rng=0),
        "particles": m.sample(160, sampler="smc", rng=0),
        "reweighted": (run := m.sample(30, nchain=2, warmup=0, starts=1, rng=0)).reweight(m.set(priors=correlated)),
        "prior_sensitivity": run.prior_sensitivity(),
        "chains": {name: chains(name) for name in SAMPLERS},
        "guided": sample(guided(math.fsum, doe(*BOX, 12, rng=0), *BOX, screen=lambda X: X[:, 0], N=8, nchain=1), rng=0),
    }


def chains(name, **more):
    """Of a target that is no Python code, so that it is known again under any version of Python."""
    kind, options = SAMPLERS[name]
    return sample(kind(math.fsum, [0.5, 0.5], *BOX, options | {"N": 8} | more), rng=0)


def shown(result):
    """Numbers and names from the public interface, as JSON holds them."""
    kind = type(result).__name__
    if kind in _SEEN:
        return shown(_SEEN[kind](result))
    if kind in ("pce", "gp", "Curves", "regressor", "hierarchical", "network"):
        seen = [result.names, result.predict(POINTS, nargout=2), result.predict(POINTS[0]), result.gradient(POINTS)]
        own = result.difference(POINTS, nargout=2) if kind == "hierarchical" else None
        own = result.covariance(POINTS[0]) if kind == "Curves" else result.sobol().total if kind == "pce" else own
        return shown([*seen, own, result.diagnostics.Q2, result.diagnostics.rmse, result.design])
    if isinstance(result, dict):
        return {key: shown(value) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return [shown(item) for item in result]
    return result.tolist() if isinstance(result, np.ndarray | np.generic) else result


def _attributes(names):
    return lambda result: [getattr(result, name) for name in names.split()]


_SEEN = {
    "DataFrame": lambda table: table.to_dict("list"),
    "JointPrior": lambda p: [p.names, p.lb, p.ub, p.start, p.from_normal([[z] * len(p) for z in (-1.0, 0.5)])],
    "EmpiricalPrior": lambda p: [p.whole, p.draws[:3], p.from_normal([[z] * len(p) for z in (-1.0, 0.5)])],
    "RestrictedPrior": lambda p: [p.whole, p.groups, np.isfinite(p.logpdf(POINTS))],
    "Design": lambda d: [
        d.X[-3:],
        d.y[-3:],
        d.adaptive,
        d.priors,
        [[r, f.cause, f.detail] for r, f in d.failures.items()],
    ],
    "Estimation": _attributes("modes vcov log_post log_prior log_marginal_data_density_laplace funevals notes"),
    "Maximum": _attributes("x value gp"),
    "Sensitivity": _attributes("surrogate pce sobol hdmr mcf identification"),
    "SobolIndices": lambda s: [
        *_attributes("names main total main_interval total_interval unexplained notes second_order")(s),
        *([s.shapley, s.shapley_interval] if s.correlated else []),
    ],
    "hdmr": lambda h: [h.first_order, h.f0, h.metamodel().h[:3]],
    "mcf": lambda f: [f.is_behaved, f.kolmogorov_smirnov_test("rho")],
    "Identification": _attributes("effect verdicts confounded likelihood"),
    "Screening": _attributes("names mu_star mu_star_error sigma design"),
    "ActiveSubspace": _attributes("names eigenvalues eigenvectors activity"),
    "Comparison": _attributes("sizes rms best"),
    "Coverage": _attributes("levels ranks volumes error"),
    "Particles": lambda p: [p.draws[:3], p.weights[:3], p.log_evidence, p.log_evidence_error, p.summary(), p.funevals],
    "Reweighted": lambda r: [r.draws[:3], r.pareto_k, r.log_bayes_factor, r.summary(), r.priors, r.problems],
    "PriorSensitivity": _attributes("table"),
    "Chains": lambda r: [r.names, list(r), _onward(r)],
    "Chain": lambda c: [c.draws, c.log_post, c.SIG, c.c, c.stats.funevals, c.stats.accept_ratio],
}


def _onward(run):
    if run.continuation.states[0]["sampler"] != "guided":
        return run.extend(5, math.fsum, da_surrogate=np.max)[0].draws[-5:]
    return None


def stored(file, target=math.fsum):
    return emulate(Model(target, PRIORS), nsamples=12, store=file)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    made = results()
    for name, result in made.items():
        save(result, folder / f"{name}.rise")
    made = {f"{name}.rise": result for name, result in made.items()}
    made |= {"store.db": stored(folder / "store.db").design}
    made |= {"checkpoint.db": chains("rwmh", checkpoint=folder / "checkpoint.db")}
    lines = (f"{json.dumps(name)}: {json.dumps(shown(result))}" for name, result in made.items())
    (folder / "shown.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
