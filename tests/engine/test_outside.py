import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import normals

from rise_py import Model, RiseWarning, emulate, read_design, write_design
from rise_py.engine.surrogates import doe

PRIORS = normals("a", "b")
CLEAN = "run,a,b,y\n1,0.5,-1.25,2.5\n2,1.5,0.25,error\n3,-0.75,2.0,0.001\n4,0.1,0.2,\n"


def test_a_design_goes_out_and_its_outputs_come_back_in_any_order(tmp_path):
    m, X = Model(np.sum, PRIORS), doe(n=20, priors=PRIORS, rng=0)
    write_design(tmp_path / "in.csv", X, m)
    table = pd.read_csv(tmp_path / "in.csv").eval("y = a * b + 1").sample(frac=1, random_state=0)
    table[["run", "y"]][1:].to_csv(tmp_path / "out.csv", index=False)
    with pytest.warns(RiseWarning, match=f"no row for 1 of the runs, such as run {table.run.iloc[0]}"):
        design = read_design(tmp_path / "out.csv", m, points=tmp_path / "in.csv")
    assert_array_equal(design.X, X[table.run[1:] - 1])
    assert emulate(m, design=design).predict([2, 3]) == pytest.approx(7)

    write_design(tmp_path / "in.csv", X, m)
    with pytest.raises(FileExistsError):
        write_design(tmp_path / "in.csv", X + 1, m)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeffResults of a and b\n\n" + CLEAN.replace("\n2", "\n,,,\n2") + "\nSource: the cluster\n",
        CLEAN.replace("0.001", "1.0D-03"),
    ],
)
def test_files_as_people_save_them_give_the_same_design(write, text):
    design = read_design(write("out.csv", text), PRIORS)
    assert_array_equal(design.X, [[0.5, -1.25], [1.5, 0.25], [-0.75, 2], [0.1, 0.2]])
    assert_allclose(design.y, [2.5, np.nan, 0.001, np.nan])
    assert [failure.detail for failure in design.failures.values()] == ["y is error", "y is blank"]


def test_several_outputs_are_chosen_by_name_or_pattern(write):
    file = write("out.csv", "b,a,u_1,u_2,seconds\n1,2,3,4,9\n5,6,7,-1e8,9\n")
    with pytest.raises(ValueError, match="u_1, u_2, seconds could be outputs"):
        read_design(file, PRIORS)
    design = read_design(file, PRIORS, outputs="u_*")
    assert (design.X[0].tolist(), design.y[0].tolist(), design.failures.counts) == ([2, 1], [3, 4], {"penalty": 1})
    assert read_design(file, PRIORS, "outputs", "u_1").y.tolist() == [3, 7]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace(",b,", ",B,"), {}, "no column 'b'; did you mean 'B'"),
        (CLEAN.replace("2.5", "2.5.1"), {}, "line 2, column 'y': cannot read"),
        (CLEAN.replace("2.5", "2,5"), {}, "line 2: 5 cells"),
        (CLEAN.replace("1.5,", ","), {}, "line 3, column 'a': the value is missing"),
        ("run,a,b\n1,2,3\n", {}, "no column of outputs"),
        ("", {}, "no header; it needs a row with a, b"),
        ("run,y\n1,2\n1,3\n", {"points": "in.csv"}, "line 3: run 1 appears twice"),
        ("run,y\n0,2\n", {"points": "in.csv"}, "run 0 is not in"),
    ],
)
def test_a_doubtful_file_is_refused_at_its_line(write, text, options, message, monkeypatch):
    monkeypatch.chdir(write("in.csv", CLEAN).parent)
    with pytest.raises(ValueError, match=message):
        read_design(write("out.csv", text), PRIORS, options)


def test_a_name_that_a_spreadsheet_would_run_stays_text(tmp_path):
    write_design(tmp_path / "in.csv", [[1.0, 2.0]], priors := normals("=1+1", "b"))
    assert (tmp_path / "in.csv").read_text() == "run,'=1+1,b\n1,1.0,2.0\n"
    assert read_design(tmp_path / "in.csv", priors, outputs="run").names == ["=1+1", "b"]
