"""The calls that calls.py times. Each group builds its inputs at one size, and yields the calls on them."""

import io
from functools import partial
from typing import Any, NamedTuple

import arviz
import emcee
import numpy as np
import openturns as ot
import pandas as pd
from matplotlib import pyplot
from SALib.analyze import hdmr as salib_hdmr
from SALib.analyze import morris as salib_morris
from SALib.analyze import sobol as salib_sobol
from SALib.sample import morris as salib_paths
from SALib.sample import sobol as salib_design
from scipy import stats
from scipy.stats import qmc
from sklearn import gaussian_process, linear_model, pipeline, preprocessing
from sklearn.gaussian_process import kernels

from rise_py import JointPrior, Model, invert, load, read_design, rise, ts, write_design
from rise_py.dsge.data import read_data
from rise_py.engine import inversion, samplers, surrogates
from rise_py.engine.sensitivity import hdmr, mcf
from rise_py.engine.surrogates import doe, gp, hierarchical, pce


class Call(NamedTuple):
    """`ours` takes time like size ** `power`. A partial of a method is timed in its function form too."""

    name: str
    ours: Any
    power: float = 1
    peer: str = ""
    theirs: Any = None


QUIET = {"rng": 0, "progress": False}
D = 6
LB, UB, NAMES = np.zeros(D), np.ones(D), list("abcdef")
BOX = dict.fromkeys(NAMES, (None, 0, 1))
PROBLEM = {"num_vars": D, "names": NAMES, "bounds": [[0, 1]] * D}
SECTORS = """
@#for i in 1:N
var x@{i} p@{i} w@{i} a@{i}; varexo e@{i}; parameters rho@{i}; rho@{i} = 0.5 + 0.4*@{i}/@{N};
@#endfor
model;
@#for i in 1:N
log(x@{i}) = 0.6*log(x@{i}(+1)) + 0.3*log(x@{i}(-1)) - 0.2*p@{i} + a@{i};
p@{i} = 0.7*p@{i}(+1) + 0.1*(w@{i} - 1);
w@{i} = x@{i}^0.8*x@{mod(i, N) + 1}^0.2*exp(-a@{i});
a@{i} = rho@{i}*a@{i}(-1) + 0.01*e@{i};
@#endfor
end;
initval;
@#for i in 1:N
x@{i} = 1.1; w@{i} = 0.9;
@#endfor
end;
shocks;
@#for i in 1:N
var e@{i} = 1;
@#endfor
end;
varobs x1 p2;
"""


def response(X):
    a, b, c, d, e, f = np.asarray(X).T
    return np.exp(a * b) + np.sin(4 * c) / (1 + d) + 0.3 * np.sqrt(e + 0.1) * a + 0.05 * f


def curve(X):
    X, t = np.asarray(X), np.linspace(0, 3, 30)
    return (1 + X[..., :1]) * np.exp(-X[..., 1:2] * t) * np.cos((1 + X[..., 2:3]) * t)


def log_density(x):
    z = (x - 0.5) / 0.08
    return -0.5 * z @ z + 0.3 * z[0] * z[1]


def points(n, d=D, seed=0):
    return np.random.default_rng(seed).uniform(size=(n, d))


def drawn(plot):
    def draw():
        plot().savefig(io.BytesIO(), dpi=50)
        pyplot.close("all")

    return draw


def sectors(n, folder, periods):
    (path := folder / "sectors.mod").write_text(SECTORS)
    read = partial(rise, path, rise_flags={"N": n})
    priors = {f"rho{i}": (0.6, 0.6, 0.1, "beta") for i in (1, 2)}
    return read, read(data=read().simulate(simul_periods=periods, rng=0)[["x1", "p2"]], priors=priors).solve()


def equations(n, folder):
    read, m = sectors(n // 4, folder, 150)
    yield Call("rise", read)
    yield Call("rise and solve", lambda: read().solve(), 3)
    yield Call("set", partial(m.set, parameters={"rho1": 0.7}))
    yield Call("get", partial(m.get, "sstate"))
    yield Call("solve", partial(m.solve, parameters={"rho1": 0.7}), 3)
    yield Call("log_posterior_kernel", partial(m.log_posterior_kernel, m.priors.start), 3)
    yield Call("target", partial(m.target("irf", "e1", "x1"), m.priors.start), 3)
    yield Call("pull_objective", partial(m.pull_objective))
    for name in ("irf", "simulate", "filter", "forecast", "historical_decomposition", "variance_decomposition"):
        yield Call(name, partial(getattr(m, name)), 3)
    for name in ("moments", "autocovariances", "autocorrelations"):
        yield Call(f"theoretical_{name}", partial(getattr(m, f"theoretical_{name}")), 3)


def periods(n, folder):
    _, m = sectors(3, folder, n)
    values, names = points(n, 5), NAMES[:5]
    dated = lambda: pd.DataFrame(values, pd.period_range("1800-01", periods=n, freq="M"), names)  # noqa: E731
    dated().rename_axis("date").to_csv(file := folder / "data.csv")

    def by_pandas():
        table = pd.read_csv(file, float_precision="round_trip")
        return table[names].set_axis(pd.PeriodIndex(table["date"], freq="M"))

    yield Call("ts", lambda: ts("1800M1", values, names), 1, "pandas", dated)
    yield Call("read_data", lambda: read_data(file, names), 1, "pandas", by_pandas)
    yield Call("set, data", partial(m.set, data=m.get("data")))
    yield Call("log_likelihood", partial(m.log_likelihood, m.priors.start))
    yield Call("simulate", partial(m.simulate, simul_periods=n))
    yield Call("irf", partial(m.irf, irf_periods=n))
    yield Call("forecast", partial(m.forecast, forecast_nsteps=n))
    yield Call("filter", partial(m.filter))
    yield Call("historical_decomposition", partial(m.historical_decomposition))
    yield Call("estimate, a DSGE model", partial(m.estimate, **QUIET))


def parameters(d, folder):
    cells = [(0.4, 0.4, 0.1, "beta"), (2, 2, 0.5, "gamma"), (0, 0, 2, "normal"), (1, 1, 0.4, "inv_gamma")]
    declared = {f"p{i}": cells[i % 4] for i in range(d)}

    def freeze():
        makers = (
            (stats.beta, 9.2, 13.8),
            (stats.gamma, 16, 0, 1 / 8),
            (stats.norm, 0, 2),
            (stats.invgamma, 8.25, 0, 7.25),
        )
        return [makers[i % 4][0](*makers[i % 4][1:]) for i in range(d)]

    m, frozen, U = Model(np.sum, declared), freeze(), points(500, d)
    X = m.priors.ppf(U)
    joint = ot.JointDistribution(
        [
            [ot.Beta(9.2, 13.8, 0, 1), ot.Gamma(16, 8), ot.Normal(0, 2), ot.InverseGamma(8.25, 1 / 7.25)][i % 4]
            for i in range(d)
        ]
    )
    x, rows = ot.Point(X[0]), ot.Sample(X)
    yield Call("JointPrior", lambda: JointPrior(declared).lb, 1, "scipy", freeze)
    yield Call("a new model's first log prior", lambda: Model(np.sum, declared).log_prior_density(X[0]))
    yield Call("log_prior_density", partial(m.log_prior_density, X[0]), 1, "OpenTURNS", lambda: joint.computeLogPDF(x))
    yield Call("the same, 500 rows", partial(m.log_prior_density, X), 1, "OpenTURNS", lambda: joint.computeLogPDF(rows))
    yield Call("priors.sample", lambda: m.priors.sample(500, rng=0), 1, "OpenTURNS", lambda: joint.getSample(500))
    yield Call("priors.ppf", lambda: m.priors.ppf(U), 1, "scipy", lambda: [f.ppf(u) for f, u in zip(frozen, U.T)])
    yield Call("priors.cdf", lambda: m.priors.cdf(X), 1, "scipy", lambda: [f.cdf(u) for f, u in zip(frozen, X.T)])
    yield Call("priors, printed", lambda: str(JointPrior(declared)))
    bowl, start = lambda x: np.sum(np.cosh(x - 0.3)) + np.sum(np.diff(x) ** 2), np.zeros(d // 4 + 1)
    fitted = Model(lambda x: -bowl(x), [(0, -3, 3)] * len(start))
    yield Call("estimate, a function of a quarter of them", partial(fitted.estimate, **QUIET), 3)


def designs(n, folder):
    m, X = Model(response, BOX), points(n)
    y = response(X)
    pd.DataFrame(np.c_[X, y], columns=[*NAMES, "y"]).to_csv(file := folder / "runs.csv", index=False)
    frame = pd.DataFrame(X, columns=NAMES)

    def by_sklearn():
        steps = preprocessing.PolynomialFeatures(3), linear_model.LinearRegression()
        return pipeline.make_pipeline(*steps).fit(X, y)

    s, peer = pce(LB, UB, order=3).fit(X, y), by_sklearn()
    yield Call("doe", lambda: doe(LB, UB, n, rng=0), 1, "scipy", lambda: qmc.LatinHypercube(D, rng=0).random(n))
    yield Call(
        "doe, Sobol'", lambda: doe(LB, UB, n, scheme="sobol", rng=0), 1, "scipy", lambda: qmc.Sobol(D, rng=0).random(n)
    )
    yield Call("design_quality", lambda: surrogates.design_quality(X, LB, UB), 2)
    yield Call("split", lambda: surrogates.split(X, y, LB, UB))
    yield Call(
        "write_design",
        lambda: write_design(folder / "x.csv", X, BOX) or (folder / "x.csv").unlink(),
        1,
        "pandas",
        lambda: frame.to_csv(folder / "y.csv"),
    )
    yield Call(
        "read_design",
        lambda: read_design(file, BOX),
        1,
        "pandas",
        lambda: pd.read_csv(file, float_precision="round_trip"),
    )
    yield Call("fit, pce", partial(pce(LB, UB, order=3).fit, X, y), 1, "scikit-learn", by_sklearn)
    yield Call("predict, pce", partial(s.predict, X), 1, "scikit-learn", lambda: peer.predict(X))
    yield Call("predict with sd, pce", partial(s.predict, X, nargout=2))
    yield Call("gradient, pce", partial(s.gradient, X))
    yield Call("holdout_r2", partial(s.holdout_r2, X, y), 1, "scikit-learn", lambda: peer.score(X, y))
    yield Call("sobol, pce", partial(s.sobol))
    yield Call("sobol with intervals, pce", lambda: s.sobol().total_interval)
    yield Call("outside", partial(s.outside, X))
    yield Call("to_chaospy", partial(s.to_chaospy))
    yield Call("to_latex", partial(s.sobol().to_latex))
    yield Call("refine, pce", partial(s.refine, response, 20, **QUIET))
    yield Call("fit, regressor", partial(surrogates.regressor("quadratic", LB, UB).fit, X, y))
    yield Call("emulate", partial(m.emulate, nsamples=n, **QUIET))
    yield Call(
        "emulate, to a store",
        lambda: (m.emulate(nsamples=n, store=folder / "s.db", **QUIET), [f.unlink() for f in folder.glob("s.db*")]),
    )
    yield Call("save", lambda: s.save(folder / "s.rise"))
    yield Call("load", lambda: load(folder / "s.rise"))
    yield Call("plot, pce", drawn(s.plot))


def screening(n, folder):
    m, X = Model(response, BOX), points(n)
    y, base, paths = response(X), 2 ** int(np.log2(n / 8)), n // (D + 1)

    def by_saltelli():
        U = salib_design.sample(PROBLEM, base, calc_second_order=False, seed=1)
        return salib_sobol.analyze(PROBLEM, np.array([*map(response, U)]), False, seed=1)

    def by_morris():
        U = salib_paths.sample(PROBLEM, paths, seed=1)
        return salib_morris.analyze(PROBLEM, U, np.array([*map(response, U)]), seed=1)

    h, good = hdmr((y, X), NAMES, PROBLEM["bounds"]), y > np.quantile(y, 0.8)
    yield Call("saltelli", partial(m.saltelli, target=response, nbase=base, **QUIET), 1.2, "SALib", by_saltelli)
    yield Call("morris", partial(m.morris, target=response, trajectories=paths, **QUIET), 1, "SALib", by_morris)
    by_hdmr = partial(salib_hdmr.analyze, PROBLEM, X, y, K=1, seed=1) if n < 5000 else None
    yield Call("hdmr", lambda: str(hdmr((y, X), NAMES, PROBLEM["bounds"])), 1, "SALib", by_hdmr)
    yield Call("metamodel", partial(h.metamodel, "insample"))
    yield Call("mcf", lambda: str(mcf(good, X, LB, UB, NAMES)))
    yield Call("plot_fit", drawn(h.plot_fit))
    filtered = mcf(good, X, LB, UB, NAMES)
    yield Call("correlations", partial(filtered.correlations))
    for plot in (h.first_order_effect, filtered.cdf_plot, filtered.correlation_patterns_plot):
        yield Call(plot.__name__, drawn(plot))


def processes(n, folder):
    X, new = points(n), points(1000, seed=1)
    y, m = response(X), Model(response, BOX)
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(D))
    by_sklearn = partial(gaussian_process.GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit, X, y)
    s, peer = gp(LB, UB).fit(X, y), by_sklearn()
    yield Call("fit, gp", partial(gp(LB, UB).fit, X, y), 3, "scikit-learn", by_sklearn)
    yield Call("fit, sparse pce", partial(pce(LB, UB, order="auto").fit, X, y), 3)
    yield Call("predict, gp", partial(s.predict, new), 1, "scikit-learn", lambda: peer.predict(new))
    yield Call(
        "predict with sd, gp", partial(s.predict, new, nargout=2), 2, "scikit-learn", lambda: peer.predict(new, True)
    )
    yield Call(
        "one point with sd, gp",
        partial(s.predict, new[0], nargout=2),
        2,
        "scikit-learn",
        lambda: peer.predict(new[:1], True),
    )
    yield Call("gradient, gp", partial(s.gradient, new))
    yield Call("sobol, gp", partial(s.sobol), 2)
    yield Call("sobol with intervals, gp", lambda: s.sobol().total_interval, 3)
    yield Call("active_subspace", lambda: surrogates.active_subspace(s))
    yield Call("validate", lambda: str(surrogates.validate(s, new[:100], response(new[:100]))), 2)
    yield Call("refine, gp", partial(s.refine, response, 10, rounds=1, **QUIET), 3)
    yield Call("save and load, gp", lambda: (s.save(folder / "s.rise"), load(folder / "s.rise")), 3)
    yield Call("plot_slices", drawn(s.plot_slices), 2)
    yield Call("sensitivity", partial(m.sensitivity, target=response, nsamples=n, **QUIET), 3)
    h = hierarchical(LB, UB, switches={0: 0.0}, extra={0: [1]})
    runs = h.doe(base=n - n // 3, extended=n // 3, rng=0)
    yield Call("doe, hierarchical", lambda: h.doe(base=n - n // 3, extended=n // 3, rng=0), 2)
    yield Call("fit, hierarchical", partial(h.fit, runs, response(runs)), 3)
    h = h.fit(runs, response(runs))
    for method in (h.difference, h.interval, h.ratio):
        yield Call(method.__name__, partial(method, new), 2)
    yield Call("near_off", partial(h.near_off, new[0]), 2)
    yield Call("plot_difference", drawn(partial(h.plot_difference, 0, 1)), 2)


def searches(n, folder):
    yield Call("ei_maximize", lambda: surrogates.ei_maximize(response, LB, UB, budget=n, **QUIET), 3)


def curves(n, folder):
    X, new, box = points(n, 3), points(200, 3, 1), (LB[:3], UB[:3])
    s, data = gp(*box).fit(X, curve(X)), curve(new[0])
    m, (train, held_out, _) = invert(s, data, 0.02), surrogates.split(X, curve(X), *box)
    yield Call("fit, curves", partial(gp(*box).fit, X, curve(X)), 3)
    yield Call("predict with sd, curves", partial(s.predict, new, nargout=2), 2)
    yield Call("sobol, curves", partial(s.sobol), 2)
    yield Call("covariance", partial(s.covariance, new[0]), 2)
    yield Call("plot_curve", drawn(partial(s.plot_curve, new[0])), 2)
    yield Call("invert", lambda: invert(s, data, 0.02), 2)
    yield Call("one likelihood, inverted", partial(m.log_posterior_kernel, new[0]), 2)
    yield Call("parameter_shift", lambda: surrogates.parameter_shift(s, new[0], s.predict(new[0]) - data))
    yield Call(
        "compare", lambda: surrogates.compare(train, held_out, families=["quadratic", "neighbours"], progress=False)
    )
    yield Call("coverage", lambda: inversion.coverage(s, curve, 0.02, repeats=2, **QUIET), 2)
    yield Call("calibrate", lambda: inversion.calibrate(s, curve, data, 0.02, rounds=1, **QUIET), 3)


def draws(n, folder):
    x0, cov = np.full(D, 0.5), 0.08**2 * np.eye(D)
    m = Model(log_density, BOX).estimate(**QUIET)

    def by_emcee(steps, walkers, **options):
        sampler = emcee.EnsembleSampler(walkers, D, log_density, **options)
        return lambda: sampler.run_mcmc(0.4 + 0.2 * points(walkers), steps, skip_initial_state_check=True)

    def of(kind, count=n, **options):
        return partial(kind(log_density, x0, LB, UB, N=count, burnin=0, tunedCov=cov, **options).sample, **QUIET)

    walk = by_emcee(n // 8, 8, moves=emcee.moves.GaussianMove(cov))
    yield Call("rwmh", of(samplers.rwmh), 1, "emcee", walk)
    yield Call("rwmh, screened", of(samplers.rwmh, da_surrogate=log_density))
    yield Call("imh", of(samplers.imh))
    yield Call("apt", of(samplers.apt, n // 4))
    yield Call("slice", of(samplers.slice, n // 20))
    yield Call("ensemble", of(samplers.ensemble, n // 20))
    yield Call("sample, a model", partial(m.sample, n // 4, **QUIET))
    results = m.sample(n // 4, **QUIET)
    chains = arviz.convert_to_dataset(results.mcmc.draws)
    yield Call("mcmc summary", lambda: samplers.mcmc(results).summary(), 1, "ArviZ", lambda: arviz.summary(chains))
    yield Call("mdd, all methods", lambda: str(samplers.mdd(results, rng=0)))
    yield Call("save and load, draws", lambda: (results.save(folder / "r.rise"), load(folder / "r.rise")))
    yield Call("extend", partial(results.extend, n // 4, progress=False))
    for method in (results.mcmc.to_pandas, results.mcmc.to_arviz):
        yield Call(method.__name__, partial(method))
    for name in ("densplot", "traceplot", "meanplot", "autocorrplot", "scatterplot"):
        yield Call(name, drawn(getattr(results.mcmc, name)))


GROUPS = [
    (equations, (8, 32, 320), "equations"),
    (periods, (60, 400, 4000), "periods"),
    (parameters, (4, 20, 200), "parameters"),
    (designs, (150, 1200, 12_000), "points"),
    (screening, (400, 2000, 20_000), "evaluations"),
    (processes, (30, 70, 700), "points"),
    (searches, (20, 25, 250), "evaluations"),
    (curves, (25, 50, 500), "runs"),
    (draws, (800, 6000, 60_000), "draws"),
]
