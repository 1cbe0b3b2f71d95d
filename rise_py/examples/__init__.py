"""Models that come with the package, ready to use."""

from importlib import resources

from rise_py.common.options import check_choice
from rise_py.examples.fault import afterslip
from rise_py.model import Model

__all__ = ["afterslip", "example"]


def _fs2000() -> Model:
    import pandas as pd

    folder = resources.files(__name__)
    with (folder / "us_macro.csv").open(encoding="utf-8") as file:
        us = pd.read_csv(file, index_col="date")
    levels = pd.DataFrame({"gy_obs": us["realgdp"] / us["pop"], "gp_obs": us["cpi"]})
    with resources.as_file(folder / "fs2000.rs") as path:
        return Model.from_file(path, data=(levels / levels.shift()).iloc[1:])


_EXAMPLES = {"fs2000": _fs2000}


def example(name: str = "fs2000") -> Model:
    """A model with its priors and data.

    "fs2000" is Schorfheide's (2000) cash-in-advance model, on the gross growth of US real GDP per head and
    of the CPI from 1959Q2 to 2009Q3.
    """
    check_choice("example", name, _EXAMPLES)
    return _EXAMPLES[name]()
