"""How the time to read a model file grows with its size, in both languages, written out and through macros."""

import tempfile
from pathlib import Path

from harness import duration, race, report

from rise_py.dsge.language import read_model

EQUATION = "log(y{i}) = a{i}*log(y{i}(-1)) + 0.1*(y{i}(+1) - 1) + e;"
PARTS = {
    ".mod": [("var", "y{i}"), ("; varexo e; parameters", "a{i}"), (";", "a{i} = 0.5;"), ("model;", EQUATION)],
    ".rs": [
        ("@endogenous", "y{i}"),
        ("@parameters", "a{i}"),
        ("@parameterization", "a{i}, 0.5;"),
        ("@model", EQUATION),
    ],
}
LAST_LINE = {".mod": "end;", ".rs": "@exogenous e"}


def write_model(folder, extension, size, with_macros):
    lines = []
    for head, line in PARTS[extension]:
        looped = [f"@#for i in 1:{size}", line.format(i="@{i}"), "@#endfor"]
        lines += [head, *(looped if with_macros else (line.format(i=i) for i in range(size)))]
    path = Path(folder, f"m{size}{extension}")
    path.write_text("\n".join([*lines, LAST_LINE[extension]]))
    return path


with tempfile.TemporaryDirectory() as folder:
    for extension in PARTS:
        for with_macros in (False, True):
            paths = [write_model(folder, extension, size, with_macros) for size in (40, 400, 4000)]
            times = race(*(lambda path=path: read_model(path) for path in paths), rounds=3)
            work = f"read {extension}{' with macros' * with_macros}, 40, 400 and 4,000 equations"
            report(work, ", ".join(map(duration, times)), times[2] < 200 * times[0])
