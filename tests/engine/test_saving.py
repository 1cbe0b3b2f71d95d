import contextlib
import io
import json
import math
import pickle
import re
import shutil
import sqlite3
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import keepsakes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keepsakes import POINTS, PRIORS, shown, surface
from numpy.testing import assert_allclose, assert_array_equal
from posteriors import discrepancies
from scipy import stats
from support import AR1

from rise_py import Cause, JointPrior, Model, SavedFileError, emulate, fit, load, rise, save
from rise_py.engine import surrogates
from rise_py.engine.saving import from_bytes, to_bytes
from rise_py.engine.saving.archive import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::rise_py.RiseWarning")
SAVED = Path(__file__).parent / "saved"
KEPT = sorted(path for path in SAVED.glob("*/*") if path.suffix in (".rise", ".db"))


@pytest.fixture(scope="module")
def results():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return keepsakes.results()


def assert_alike(found, expected, tolerance):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        assert len(found) == len(expected)
        for pair in zip(found, expected):
            assert_alike(*pair, tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance / 10, nan_ok=True)
    else:
        assert found == expected


def fields(archive):
    """The names of each kind's fields, at any depth."""
    found = {}
    with zipfile.ZipFile(archive) as opened:
        for record in json.loads(opened.read("contents.json"))["records"]:
            record["fields"].pop("failures" if record["kind"] == "chain_stats" else "", None)
            text = re.sub(r'"(identity|rms|fits)": \{[^$]*?\}', r'"\1": 0', json.dumps(record["fields"]))
            found.setdefault(record["kind"], set()).update(re.findall(r'"(\w+)":', text))
    return found


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_file_that_a_release_wrote_still_shows_what_it_showed(path, tmp_path):
    expected = json.loads(path.with_name("shown.json").read_text())[path.name]
    found = shown(loaded := load(shutil.copy(path, tmp_path)))
    if path.name == "chains.rise" and loaded["automatic"].continuation.states[0]["sampler"] == "automatic":
        # The first release's sampler is gone, so its next draws differ. Their distribution is tested below.
        assert np.shape(found["automatic"].pop()) == np.shape(expected["automatic"].pop())
    assert_alike(found, expected, 1e-5)


@pytest.mark.filterwarnings("ignore:Not converged")
@pytest.mark.parametrize("lost", [None, "state 1"])
def test_a_checkpoint_of_the_first_automatic_sampler_goes_on(lost, tmp_path):
    file = shutil.copy(SAVED.with_name("first_automatic_checkpoint.db"), tmp_path)
    old = load(file)
    if lost:  # as if the run had ended while the second chain was in its burn-in
        with contextlib.closing(sqlite3.connect(file)) as database, database:
            database.execute("DELETE FROM about WHERE key = ?", [lost])
            database.execute("DELETE FROM draws WHERE chain = 1")
    longer = keepsakes.chains("automatic", nchain=2, N=300, checkpoint=file)
    assert_array_equal(longer[0].draws[:8], old[0].draws)
    assert np.array_equal(longer[1].draws[:8], old[1].draws) == (not lost)
    assert_array_equal(load(file).draws, longer.draws)
    assert_allclose(longer.draws.mean(axis=0), [0.582, 1.313], atol=0.15)


def test_chains_of_the_first_automatic_sampler_go_on_through_a_new_warm_up(tmp_path):
    old = load(SAVED / "1/chains.rise")["automatic"]
    longer = old.extend(2000, math.fsum)
    assert_array_equal(longer.draws[:8], old.draws)
    assert longer[0].stats.warmup_funevals > old[0].stats.warmup_funevals
    exact = [stats.truncexpon(top, 0).rvs(50_000, random_state=top) for top in (1, 2)]  # of exp(x + y), from the top
    assert discrepancies(longer.mcmc.draws, (np.array([[1], [2]]) - exact).T[None]).max() < 4.5
    longer.save(tmp_path / "longer.rise")
    assert_array_equal(load(tmp_path / "longer.rise").extend(5, math.fsum).draws, old.extend(2005, math.fsum).draws)


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda path: path.name)
def test_old_stores_and_checkpoints_are_still_taken_up(folder, tmp_path):
    store, checkpoint = (shutil.copy(folder / name, tmp_path) for name in ("store.db", "checkpoint.db"))
    assert_allclose(keepsakes.stored(store).design.X, load(store).X[:12])
    assert_array_equal(keepsakes.chains("rwmh", checkpoint=checkpoint, N=12).draws[:8], load(checkpoint).draws[:8])


def test_every_kind_and_field_that_is_written_has_a_kept_file_and_a_line_in_the_docs(results):
    kept, page = {}, (SAVED.parents[2] / "docs/file-format.md").read_text("utf-8")
    for path in (path for path in KEPT if path.suffix == ".rise"):
        for kind, names in fields(path).items():
            kept.setdefault(kind, set()).update(names)
    written, documented = fields(io.BytesIO(to_bytes(results))), set(re.findall(r"`(\w+)`", page))
    assert set(written) == {kind.name for kind in KINDS}
    assert {kind: names - kept[kind] for kind, names in written.items() if names - kept[kind]} == {}
    not_ours = {"degree", "alpha", "max_iter", "solver", "hidden_layer_sizes", "inc", "has_uint32", "uinteger"}
    assert set(written).union(*written.values()) - documented - not_ours == set()
    families = {each for each in surrogates.Surrogate.__subclasses__() if each.__module__.startswith("rise_py")}
    assert families <= {kind.of for kind in KINDS}
    assert [cause for cause in Cause if f"{int(cause)} {cause}" not in page] == []


def test_a_new_process_sees_what_was_saved_and_unpickles_nothing_from_it(results, tmp_path):
    save(results, tmp_path / "all.rise")
    code = (
        "import json, sys, keepsakes\n"
        "from rise_py import load\n"
        "asked = []\n"
        "sys.addaudithook(lambda event, what: asked.append(what) if event == 'pickle.find_class' else None)\n"
        "loaded = load(sys.argv[1])\n"
        "print(json.dumps([[m for m, _ in asked if m.startswith(('rise_py', 'sklearn'))], keepsakes.shown(loaded)]))"
    )
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}\n{code}", tmp_path / "all.rise"]
    unpickled, found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert unpickled == []
    assert_alike(found, json.loads(json.dumps(shown(results))), 1e-9)
    assert_alike(shown(from_bytes(to_bytes(load(tmp_path / "all.rise")))), found, 1e-9)


def test_a_loaded_surrogate_predicts_and_refines_exactly_as_the_original(results):
    for name in ("pce", "sparse", "gp"):
        s, loaded = results[name], from_bytes(to_bytes(results[name]))
        assert_array_equal(loaded.predict(POINTS, nargout=2), s.predict(POINTS, nargout=2))
        first, second = (each.refine(surface, 2, rounds=1, rng=0) for each in (s, loaded))
        assert_array_equal(first.predict(POINTS), second.predict(POINTS))
    assert not from_bytes(to_bytes(surrogates.gp(priors=PRIORS))).is_fitted


def test_a_prior_that_is_code_is_kept_as_a_table():
    prior = JointPrior({"a": (0.5, 0, 1, lambda x: 2 * x), "b": stats.Normal(mu=1, sigma=2)})
    s = emulate(Model(np.prod, prior), rng=0)
    loaded, X = from_bytes(to_bytes(s)), prior.sample(50, 0)
    assert_array_equal(loaded.predict(X), s.predict(X))
    assert_allclose(loaded.priors.cdf(X), prior.cdf(X), atol=1e-4)
    assert_allclose(loaded.priors.logpdf(X), prior.logpdf(X), atol=1e-3)


_TEXT = st.text(max_size=4) | st.sampled_from(["$float", "$array", "$dict", "$record"])
_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | _TEXT, lambda v: st.lists(v) | st.dictionaries(_TEXT, v)
)


@settings(max_examples=25)
@given(_VALUES)
def test_plain_values_come_back_as_they_were(value):
    assert repr(from_bytes(to_bytes(value))) == repr(value)


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_cut_or_damaged_file_is_refused_or_whole(place, is_cut):
    whole = (SAVED / "1/pce.rise").read_bytes()
    k = int(place * len(whole))
    try:
        loaded = from_bytes(whole[:k] if is_cut else whole[:k] + bytes([whole[k] ^ 16]) + whole[k + 1 :])
    except SavedFileError:
        return
    assert not is_cut and to_bytes(loaded) == to_bytes(from_bytes(whole))


def test_other_files_later_versions_and_pickled_arrays_are_refused(write, tmp_path):
    with pytest.raises(SavedFileError, match="not written by save"):
        load(write("p.rise", pickle.dumps([1])))
    contents = {"format": "rise_py", "version": 1, "records": [], "value": {"$array": "0.npy"}}
    np.save(objects := io.BytesIO(), np.array([{}], dtype=object))
    for version, message in ((1, "damaged"), (2, "later release")):
        with zipfile.ZipFile(tmp_path / "f.rise", "w") as archive:
            archive.writestr("contents.json", json.dumps(contents | {"version": version}))
            archive.writestr("0.npy", objects.getvalue())
        with pytest.raises(SavedFileError, match=message):
            load(tmp_path / "f.rise")


def test_what_cannot_be_saved_leaves_the_earlier_file(results, tmp_path):
    from sklearn.linear_model import Ridge

    own = fit(surrogates.regressor(type("Mine", (Ridge,), {})(), priors=PRIORS), results["design"])
    results["pce"].save(file := tmp_path / "fit.rise")
    for thing, message in ((own, "uses Mine.*save s.design"), (Model(surface, PRIORS), "cannot save a Model")):
        with pytest.raises(TypeError, match=message):
            save(thing, file)
    assert list(tmp_path.iterdir()) == [file] and load(file).order == 2


def test_a_saved_mode_serves_its_own_model_only(tmp_path):
    m, file = rise(AR1, data={"y": [0.1, -0.2, 0.3]}), tmp_path / "mode.rise"
    (found := m.estimate()).estimation.save(file)
    assert m.estimate(mode_file=file).get("parameters") == found.get("parameters")
    with pytest.raises(ValueError, match="another model or data set"):
        m.estimate(mode_file=file, data={"y": [0.1, -0.2, 0.4]})
    with pytest.raises(ValueError, match="other priors"):
        m.estimate(mode_file=file, priors={"rho": (0.5, 0.0, 1.0, "normal")})
