"""The perceptron and the network surrogate."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import ISHIGAMI_MAIN, ISHIGAMI_TOTAL, Counted, ishigami, normals

from rise_py import JointPrior, Model, emulate, fit, holdout_r2, load, predict, sobol
from rise_py.engine.neural import Perceptron
from rise_py.engine.saving import from_bytes, to_bytes
from rise_py.engine.surrogates import doe, network

BOX = [-np.pi] * 3, [np.pi] * 3


def differences(f, x, step=1e-6):
    return np.array([(f(x + step * e) - f(x - step * e)) / (2 * step) for e in np.eye(x.size).reshape(-1, *x.shape)])


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 2**32), st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_backpropagation_through_values_and_gradients_agrees_with_differences(seed, widths):
    rng = np.random.default_rng(seed)
    layers = [layer.astype(float) for layer in Perceptron.random(2, widths, rng).layers]
    Z, y, slopes = rng.normal(size=(5, 2)), rng.normal(size=5), rng.normal(size=(5, 2))
    assert_allclose(Perceptron(layers).gradient(Z[:1])[0], differences(Perceptron(layers), Z[:1])[:, 0], atol=1e-8)

    def loss(k, layer):
        changed = Perceptron([*layers[:k], layer, *layers[k + 1 :]])
        return (np.sum((changed(Z) - y) ** 2) + np.sum((changed.gradient(Z) - slopes) ** 2)) / 2

    found = Perceptron(layers).loss_gradient(Z, lambda values: values - y, lambda gradients: gradients - slopes)
    for k, layer in enumerate(layers):
        assert_allclose(found[k].ravel(), differences(lambda w, k=k: loss(k, w), layer), atol=1e-7)


@pytest.fixture(scope="module")
def fitted():
    X = doe(*BOX, 3000, rng=0)
    return fit(network(*BOX), X, ishigami(X))


def test_its_figures_hold_on_new_points(fitted):
    new = doe(*BOX, 4000, rng=1)
    mean, sd = predict(fitted, new, nargout=2)
    assert holdout_r2(fitted, new, ishigami(new)) == pytest.approx(fitted.diagnostics.Q2, abs=0.005)
    assert fitted.diagnostics.Q2 > 0.99
    assert 0.92 < np.mean(np.abs(mean - ishigami(new)) < 1.96 * sd) < 0.98
    assert predict(fitted, new[0]) == pytest.approx(mean[0])


def test_its_indices_gradient_plots_and_saved_copy(fitted):
    found, X = sobol(fitted), doe(*BOX, 3, rng=2)
    assert_allclose([found.main, found.total], [ISHIGAMI_MAIN, ISHIGAMI_TOTAL], atol=0.01)
    assert_allclose(fitted.gradient(X)[0], differences(fitted.predict, X[0]), rtol=1e-5, atol=1e-7)
    assert_array_equal(from_bytes(to_bytes(fitted)).predict(X, nargout=2), fitted.predict(X, nargout=2))
    assert len(fitted.plot().axes[0].collections[0].get_offsets()) == len(fitted.diagnostics.judged) == 600
    assert len(fitted.plot_slices().axes) == len(fitted.plot_errors().axes) + 2


def ridges(X):
    return np.sin(X @ np.linspace(-0.5, 0.7, 12)) + X[..., 0] * X[..., 1]


def ridges_gradient(x):
    return np.cos(x @ np.linspace(-0.5, 0.7, 12)) * np.linspace(-0.5, 0.7, 12) + np.append(x[1::-1], np.zeros(10))


def test_a_python_likelihood_brings_its_gradient_and_the_prior_is_added_exactly():
    priors, values, slopes = normals(*"abcdefghijkl"), Counted(ridges), Counted(ridges_gradient)
    m = Model(values, priors, gradient=slopes)
    s, new = emulate(m, method="network", nsamples=150, rng=0), m.priors.sample(1000, rng=1)
    assert (len(s.design), values.calls, slopes.calls) == (150, 150, 150)
    blind = fit(network(priors=priors, log_prior=priors), s.design.X, s.design.y)
    errors = [np.std(each.predict(new) - m.priors.logpdf(new) - ridges(new)) for each in (s, blind)]
    assert errors[0] < 0.4 * errors[1]
    assert s.predict(np.full(12, 100.0)) == -np.inf


def test_gradients_pass_through_bounded_priors_and_blocks():
    priors = JointPrior({"rho": stats.beta(3, 2), "sig": stats.invgamma(4), ("p", "q"): stats.dirichlet([3, 4, 5])})
    X, new = priors.sample(60, rng=0), priors.sample(500, rng=1)
    slopes = np.array([1.0, 0.5, 2.0, -3.0])
    s = fit(network(priors=priors), X, X @ slopes, gradients=np.tile(slopes, (60, 1)))
    assert np.median(np.abs(s.predict(new) - new @ slopes)) < 0.01 * np.std(new @ slopes)


def test_bad_designs_are_refused():
    with pytest.raises(ValueError, match="at least 10 points"):
        fit(network(0, 1), np.linspace(0, 1, 5), np.arange(5))
    with pytest.raises(ValueError, match="need a row for each of 20"):
        fit(network(0, 1), np.linspace(0, 1, 20), np.arange(20), gradients=np.ones((3, 1)))


@pytest.mark.filterwarnings("ignore:Poor fit")
def test_a_budget_bounds_the_calls_of_a_likelihood_with_a_gradient_and_a_store_keeps_them(tmp_path):
    values = Counted(ridges)
    m = Model(values, normals(*"abcdefghijkl"), gradient=ridges_gradient)
    s = emulate(m, budget=400, rng=0, store=tmp_path / "runs.db")
    assert s.design.gradients is not None and s.design.ascent is not None
    assert len(s.design) < values.calls <= len(s.design) + len(s.design.ascent) <= 400  # its starts are in the store
    assert len(load(tmp_path / "runs.db")) == values.calls
