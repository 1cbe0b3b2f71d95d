"""Reading a data file into dated series, against the same job written with pandas and scipy."""

import harness  # isort: skip

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

from rise_py.dsge.data import read_data


def contenders(folder, periods, columns, frequency):
    """For each format, the file and pandas' route to the first seven series."""
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((periods, columns))).add_prefix("x")
    frame.index = pd.period_range("1959", periods=periods, freq=frequency, name="date")
    names = list(frame.columns[:7])
    csv, xlsx, mat = (folder / f"data.{extension}" for extension in ("csv", "xlsx", "mat"))
    frame.to_csv(csv)
    frame.set_axis(frame.index.astype(str)).to_excel(xlsx)
    savemat(mat, {"INIT__": str(frame.index[0])} | {name: frame[name].to_numpy() for name in frame})

    def dated(table):
        return table[names].set_axis(pd.PeriodIndex(table["date"], freq=frequency))

    def from_mat():
        variables = loadmat(mat)
        index = pd.period_range(variables["INIT__"][0], periods=periods, freq=frequency)
        return pd.DataFrame({name: variables[name].ravel() for name in names}, index)

    return names, {csv: lambda: dated(pd.read_csv(csv)), xlsx: lambda: dated(pd.read_excel(xlsx)), mat: from_mat}


with tempfile.TemporaryDirectory() as folder:
    for periods, columns, frequency in [(230, 7, "Q"), (780, 120, "M")]:
        names, routes = contenders(Path(folder), periods, columns, frequency)
        for path, peer in routes.items():
            pd.testing.assert_frame_equal(pd.DataFrame(read_data(path, names)), peer(), check_names=False)
            ours, theirs = harness.race(lambda: read_data(path, names), peer, rounds=5)  # noqa: B023
            harness.compare(f"{path.suffix}, 7 of {columns} series, {periods} periods", ours, "pandas", theirs, 2)
