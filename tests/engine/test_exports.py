import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import normals

from rise_py import Model, emulate, fit, predict, sobol
from rise_py.engine.surrogates import active_subspace, doe, ei_maximize, gp, pce

LB, UB = [1000, 0, -1], [3000, 1, 1]
X = doe(LB, UB, 60, rng=0)
Y = np.sin(X[:, 0] / 1000) + X[:, 1] * X[:, 2]


@pytest.mark.parametrize("blank", [pce(LB, UB, order=3), pce(LB, UB, order="auto"), gp(LB, UB)])
def test_scikit_learn_pipelines(blank):
    for steps in ([], [StandardScaler()], [StandardScaler(), PCA()]):
        assert cross_val_score(make_pipeline(*steps, blank.as_sklearn()), X, Y).min() > 0.98
    s = fit(blank, X, Y)
    assert_allclose(s.as_sklearn().predict(X, return_std=True), predict(s, X, nargout=2))
    assert_allclose(blank.as_sklearn().fit(X, Y).predict(X), predict(s, X))


def test_export_to_chaospy(fs2000):
    cp = pytest.importorskip("chaospy")
    s = fit(pce(LB, UB, order=3), X, Y)
    assert_allclose(s.to_chaospy()(*X.T), predict(s, X), atol=1e-9)
    assert cp.E(s.to_chaospy(), cp.J(*map(cp.Uniform, LB, UB))) == pytest.approx(s.coefficients[0])

    s, design = emulate(fs2000, rng=0)
    assert s.coordinates[-2:] == ["1/sig_a", "1/sig_m"]
    assert_allclose(s.to_chaospy()(*design.X[:, :7].T, *(1 / design.X[:, 7:].T)), predict(s, design.X), rtol=1e-6)


def test_every_plot_draws_with_awkward_names(tmp_path):
    m = Model(lambda x: -np.sum(x**2), normals("$\\a{$", "b_1"))
    s = emulate(m, method="gp", rng=0)
    best = ei_maximize(m.log_likelihood, priors=m.priors, budget=10, rng=0)
    for draw in (s.plot, s.plot_errors, s.plot_slices, sobol(s).plot, active_subspace(s).plot, best.plot):
        figure = draw()
        figure.savefig(tmp_path / "figure.png")
        assert all(ax.has_data() for ax in figure.axes)
