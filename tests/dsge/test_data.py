import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import AR1

from rise_py import rise, ts
from rise_py.dsge.data import read_data

VALUES = [[1.5, -2.25], [np.nan, 1200.0], [0.125, 3.0], [4.0, 0.5]]
CLEAN = "date,y,i\n1990Q1,1.5,-2.25\n1990Q2,,1200\n1990Q3,0.125,3\n1990Q4,4,0.5\n"
QUARTERS = ["1990Q1", "1990Q2", "1990Q3", "1990Q4"]


def with_dates(*dates):
    text = CLEAN
    for quarter, date in zip(QUARTERS, dates):
        text = text.replace(quarter, date)
    return text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1990Q1", ",percent,2005 dollars\n1990Q1"),
        CLEAN.replace(",,", ",NaN,").replace(",", "   "),
        CLEAN.replace("1200", '"1,200"').replace(",,", ", #N/A ,").replace("-", "\N{MINUS SIGN}"),
        "Series y and i, quarterly\n\n" + CLEAN.replace("1990Q3", "\n,,\n1990Q3") + ",,\nSource: FRED\n",
        "i,note,y,date\n0.5,a,4,1990Q4\n3,b,0.125,1990Q3\n1200,c,,1990Q2\n-2.25,d,1.5,1990Q1\n",
        with_dates("1990q1", "1990-Q2", "Q3 1990", "1990:Q4"),
        with_dates("1990-01-01", "1990-04-01", "1990-07-01", "1990-10-01"),
        with_dates("01/01/1990", "01/04/1990", "01/07/1990", "01/10/1990"),
        with_dates("3/31/1990", "6/30/1990", "9/30/1990", "12/31/1990"),
        with_dates("32874", "32964", "33055", "33147"),
        with_dates("1990", "1990.25", "1990.5", "1990.75"),
        with_dates("Jan 1990", "Apr 1990", "Jul 1990", "Oct 1990").replace("date", ""),
    ],
)
def test_files_as_people_save_them(write, text):
    frame = read_data(write("d.csv", text), ["y", "i"])
    assert_array_equal(frame, VALUES)
    assert list(frame.index.astype(str)) == QUARTERS


def test_python_objects():
    y, i = np.transpose(VALUES)
    days = pd.date_range("1990-01-01", periods=4, freq="QS")
    for data in [
        ts("1990Q1", VALUES, ["y", "i"]),
        {"i": ts("1990q1", i), "y": ts("1990Q1", y, "y")},
        {"y": list(y), "i": i[:, None], "date": QUARTERS},
        pd.DataFrame({"i": i, "y": y}, index=days),
        pd.DataFrame({"i": i, "y": pd.array(y, dtype="Float64"), "Date": days}),
    ]:
        frame = read_data(data, ["y", "i"])
        assert_array_equal(frame, VALUES)
        assert list(frame.index.astype(str)) == QUARTERS


def test_series_are_lined_up_by_date():
    frame = read_data({"y": ts("1990M2", [1, 2]), "i": ts("1990M1", [3, 4])}, ["y", "i"])
    assert_array_equal(frame, [[np.nan, 3], [1, 4], [2, np.nan]])


@pytest.mark.parametrize(
    "text", ["y\n1\n\n0.5\n", "y,k\n1,0\n,\n0.5,0\n\n", "date,y\n1990,1\n1992,0.5\n", "t,y\n1,1\n2,\n\n3,.5"]
)
def test_a_period_without_data_stays_a_period(write, text):
    assert rise(AR1, data=write("d.csv", text)).log_likelihood() == pytest.approx(-2.493290, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,i,i\n1,2,3\n", "'i' appears 2 times"),
        ("y,I\n1,2\n", "no column for the observable 'i'; did you mean 'I'"),
        ("y,i\n1,2\n3,high\n", "line 3, column 'i': cannot read 'high'"),
        ("y,i\n1,2\n#DIV/0!,1\n", "line 3, column 'y'"),
        ("y,i\n1,2\n3,inf\n", "line 3, column 'i'"),
        ("y,i\n1,5,2,5\n", "line 2: 4 cells under a header of 2"),
        ("y;i\n1,234;2\n", "decimal mark or a thousands separator"),
        ("y;i\n1,5;2.25\n", "one decimal mark"),
        ("y,i\n", "no rows"),
        ("", "no column for the observable 'y'"),
        (CLEAN.replace("Q3", "Q2"), "line 4: the date 1990Q2 appears twice"),
        (CLEAN.replace("Q3", "Q5"), "line 4: cannot read '1990Q5' as a date"),
        (CLEAN.encode("utf-16"), "not a CSV file in UTF-8"),
    ],
)
def test_refused_files(write, text, message):
    with pytest.raises(ValueError, match=f"d.csv.*{message}"):
        read_data(write("d.csv", text), ["y", "i"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [1, 2], "i": [1]}, "one length"),
        ({"y": [1, "a"], "i": [1, 2]}, "'a' in row 2"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "i", "i"]), "appears 2 times"),
    ],
)
def test_refused_objects(data, message):
    with pytest.raises(ValueError, match=message):
        read_data(data, ["y", "i"])


def test_the_model_keeps_its_own_copy():
    y = np.array([1.0, 0.5])
    m = rise(AR1, data={"y": y})
    y[:] = 0
    assert m.set(kf_presample=0).log_likelihood() == pytest.approx(-2.356718, abs=1e-6)
