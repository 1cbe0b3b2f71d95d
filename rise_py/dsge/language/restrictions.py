"""Restrictions that are given as an option, for a model that has been read."""

from collections.abc import Sequence
from dataclasses import replace

from rise_py.dsge.language.reader import Reader
from rise_py.dsge.language.rise.parameters import add_restriction
from rise_py.dsge.language.source import Source
from rise_py.dsge.language.syntax import parse
from rise_py.dsge.specification import Equation, Specification


def read_restrictions(spec: Specification, texts: str | Sequence[str]) -> list[Equation]:
    """Inequalities in RISE's language."""
    lines = [texts] if isinstance(texts, str) else texts
    if not (isinstance(lines, Sequence) and all(isinstance(line, str) for line in lines)):
        raise TypeError("estim_nonlinear_restrictions must be a list of inequalities as text, such as ['a <= b']")
    source = Source("estim_nonlinear_restrictions", "\n".join(line.strip().removesuffix(";") + ";" for line in lines))
    reader = _TextReader(source)
    reader.spec = replace(spec, restrictions=list(spec.restrictions))
    reader.kinds |= dict.fromkeys(spec.parameters, "parameter")
    reader.kinds |= dict.fromkeys(spec.definitions, "definition")
    reader.kinds |= dict.fromkeys(spec.switching, "switching parameter")
    for node in parse(source, 0, len(source.text), "rise_restrictions").children:
        add_restriction(reader, node)
    return reader.spec.restrictions[len(spec.restrictions) :]


class _TextReader(Reader):
    language = "rise"
