"""MATLAB's `load`, for a .mat file or a text file of numbers."""

import re
from pathlib import Path

import numpy as np

from rise_py.dsge.data.limits import check_size, read_text
from rise_py.dsge.data.mat_file import read_mat
from rise_py.dsge.data.workspace import Workspace


def load(folder: Path, name: str, wanted: list[str]) -> Workspace | np.ndarray:
    path = folder / name.replace("\\", "/")
    path = path if path.suffix else path.with_name(f"{path.name}.mat")
    if not path.is_file():
        raise ValueError(f"there is no file {path} to load")
    check_size(path, path.stat().st_size)
    if path.suffix.lower() == ".mat":
        variables = read_mat(path)
        if absent := set(wanted) - set(variables):
            raise ValueError(f"{path} has no variable {min(absent)}")
        return {name: variables[name] for name in wanted or variables}
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path, "a text file").split("\n"), 1):
        cells = re.split(r"\s*[,;]\s*|\s+", re.split("[%#]", line)[0].strip().rstrip(",;"))
        try:
            rows += [list(map(float, cells))] if any(cells) else []
        except ValueError:
            raise ValueError(f"{path}, line {number}: load reads only numbers") from None
        if rows and len(rows[-1]) != len(rows[0]):
            raise ValueError(f"{path}, line {number}: {len(rows[-1])} numbers, after rows of {len(rows[0])}")
    return np.array(rows, ndmin=2)
