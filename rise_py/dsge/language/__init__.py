"""Readers of RISE's and Dynare's model files."""

from typing import Any

from rise_py.dsge.language.dynare.reader import read_dynare
from rise_py.dsge.language.macros.values import read_flags
from rise_py.dsge.language.rise.reader import read_rise
from rise_py.dsge.language.source import ModelFile, open_sources
from rise_py.dsge.specification import Specification

__all__ = ["ModelFile", "read_model"]


def read_model(file: ModelFile, flags: Any = None) -> Specification:
    """Read a model file, several that make one model, or lines in RISE's language. `flags` go to the macros."""
    sources = open_sources(file)
    read = read_dynare if sources[0].name.lower().endswith((".mod", ".dyn")) else read_rise
    return read(sources, read_flags(flags))
