"""Readers of RISE's and Dynare's model files."""

import os
from collections.abc import Sequence
from typing import Any

from rise_py.dsge.language.dynare import read_dynare
from rise_py.dsge.language.rise import read_rise
from rise_py.dsge.language.source import open_source
from rise_py.dsge.specification import Specification

ModelFile = str | os.PathLike[str] | Sequence[str]


def read_model(file: ModelFile, flags: Any = None) -> Specification:
    """Read a model file, or a list of lines in RISE's language."""
    source = open_source(file)
    return read_dynare(source) if source.name.lower().endswith(".mod") else read_rise(source)
