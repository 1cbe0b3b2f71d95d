import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import AR1

from rise_py import RiseWarning, rise, ts
from rise_py.dsge.data import read_data
from rise_py.dsge.data.dates import date2obs, obs2date, pages2struct, read_period


@pytest.fixture
def db():
    return ts("1990Q1", np.arange(16.0).reshape(8, 2), ["y", "c"])


@pytest.mark.parametrize(
    ("label", "first", "last"),
    [
        (1990, "1990-01-01", "1990-12-31"),
        ("1990Y", "1990-01-01", "1990-12-31"),
        ("1990H2", "1990-07-01", "1990-12-31"),
        ("1990-S1", "1990-01-01", "1990-06-30"),
        ("1990q2", "1990-04-01", "1990-06-30"),
        (1990.25, "1990-04-01", "1990-06-30"),
        ("1990M02", "1990-02-01", "1990-02-28"),
        ("1990-02", "1990-02-01", "1990-02-28"),
        ("2020W53", "2020-12-28", "2021-01-03"),
        ("1990D32", "1990-02-01", "1990-02-01"),
        ("1/22/1990", "1990-01-22", "1990-01-22"),
        ("22.1.1990", "1990-01-22", "1990-01-22"),
        ("1990-01-22T00:00:00Z", "1990-01-22", "1990-01-22"),
    ],
)
def test_lone_dates(label, first, last):
    period = read_period(label)
    assert (str(period.start_time.date()), str(period.end_time.date())) == (first, last)


@pytest.mark.parametrize("label", ["1990Q5", "1990Q0", "1990H3", "2021W53", "1990D366", "1990-02-30", "1/2/1990", "x"])
def test_dates_that_are_none(label):
    with pytest.raises(ValueError, match="cannot"):
        read_period(label)


def test_obs2date():
    starts = ["1990", "1990H2", "1990q4", "1990M12", "2020W52", "1990-02-27"]
    assert [obs2date(start, 3) for start in starts] == ["1992", "1991H2", "1991Q2", "1991M2", "2021W1", "1990-03-01"]
    assert (obs2date("1990Q1", 1), obs2date("1990Q1", -1)) == ("1990Q1", "1989Q4")
    with pytest.raises(ValueError, match="no observation 0"):
        obs2date("1990Q1", 0)


@given(st.sampled_from(["1990", "1990H2", "1990Q3", "1990M7", "1990W9", "1990D70"]), st.integers(1, 200))
def test_counting_agrees_with_the_index(start, n):
    x = ts(start, np.arange(1, 201))
    date = obs2date(start, n)
    assert x(date).tolist() == [n]
    assert date2obs(start, date) == n
    assert date2obs(start, obs2date(start, -n)) == -n
    assert x(-1)(date).fillna(0).tolist() == [n - 1]


def test_slices(db):
    assert_array_equal(db("1990Q2:1990Q3"), [[2, 3], [4, 5]])
    for dates in ["1991", 1991, "1991Q1:", "1991:Q1:1991:Q4", "1991-01-01 : 1991-12-31", "1991H1:1991M12"]:
        assert db(dates, "y").tolist() == [8, 10, 12, 14]
    assert db(":1990Q1", ["c", "y"]).to_numpy().tolist() == [[1, 0]]
    assert (db.start, db.finish, db.varnames, db.NumberOfObservations) == ("1990Q1", "1991Q4", ["y", "c"], 8)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("1989Q4:1990Q2", "run from 1990Q1 to 1991Q4"),
        ("1991Q1:1990Q1", "earlier date first"),
        ("1990Q1:1990Q7", "cannot read '1990Q7'"),
        ("Y", "did you mean 'y'"),
        (0.5, "whole number"),
    ],
)
def test_refused_slices(db, selection, message):
    with pytest.raises(ValueError, match=message):
        db(selection)


def test_lags_go_by_date(db):
    y = db["y"]
    assert_array_equal((y - y(-1))(":1990Q3"), [np.nan, 2, 2])
    assert_array_equal(np.sqrt(db)(+2)("1990Q1", "y"), [2])
    assert_array_equal(y.drop(y.index[1])(-1)(":1990Q4"), [np.nan, np.nan, 4])


def test_pandas_does_not_mistake_a_ts_for_a_function(db):
    def work(x):
        y = x["y"]
        return [
            *(x[y > 4], x.loc[y > 4, "c"], y[y > 4], x.where(x > 3, -x), y.mask(y > 4, x["c"]), x.assign(z=y)),
            *(x.groupby(y > 4).sum(), x.fillna(x.mean()), y.clip(upper=x["c"] / 2), x.rolling(2).mean()),
            *(x.resample("Y").mean(), pd.concat([y, y], axis=1), pickle.loads(pickle.dumps(x)), x.describe()),
            pd.Series(x.index).map(y),
        ]

    for ours, plain in zip(work(db), work(pd.DataFrame(db))):
        assert_array_equal(ours, plain)


def test_pages2struct(db):
    series = pages2struct(db)
    assert list(series) == ["y", "c"]
    assert series["c"]("1990Q2").tolist() == [3]
    assert read_data(series, ["y", "c"]).equals(db)


def test_other_starts():
    assert ts("1990-04-01", [1, 2], frequency="Q").finish == "1990Q3"
    assert ts("1990-04", [1, 2]).finish == "1990M5"
    assert ts("1/22/1990", [1, 2]).finish == "1990-01-23"
    assert list(ts(1, [1, 2]).index) == [1, 2]
    assert_array_equal(ts(["1990Q3", "1990Q1"], [1, 2]), [2, np.nan, 1])
    with pytest.raises(ValueError, match="does not tell the frequency"):
        ts("1990-04-01", [1, 2])


def test_dicts_never_lose_their_dates():
    starts = pd.Series([1.0, 2.0], pd.date_range("1990-01-01", periods=2, freq="QS"))
    ends = pd.Series([3.0, 4.0], pd.date_range("1990-01-01", periods=2, freq="QE"))
    assert_array_equal(read_data({"y": starts, "c": ends}, ["y", "c"]), [[1, 3], [2, 4]])
    assert read_data({"y": starts, "c": [5, 6]}, ["y", "c"]).start == "1990Q1"
    with pytest.raises(ValueError, match="different frequencies"):
        read_data({"y": starts, "c": ts("1990M1", [1, 2])}, ["y", "c"])
    with pytest.raises(ValueError, match="different dates, and i has none"):
        read_data({"y": starts, "c": ts("1990Q2", [1, 2]), "i": [5, 6]}, ["y", "c", "i"])


def test_a_mistyped_year_is_noticed():
    with pytest.warns(RiseWarning, match="row 2: 1909Q2 follows 1990Q1"):
        read_data({"y": [1, 2], "date": ["1990Q1", "1909Q2"]}, "y")


@pytest.mark.parametrize(("start", "end"), [("1990Q3", "1991Q2"), ("1990-07-01", "1991-06"), ("1990H2", 1991.25)])
def test_start_and_end_dates(db, start, end):
    y = np.sin(db["y"])
    m = rise(AR1, data=y, estim_start_date=start, estim_end_date=end)
    assert m.log_likelihood() == rise(AR1, data={"y": y.to_numpy()[2:6]}).log_likelihood()
