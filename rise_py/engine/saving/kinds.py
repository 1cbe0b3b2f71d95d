"""The kinds of record in a saved file.

Kinds' names, and the names and meanings of their fields, are a promise to users. They are spelt out here and
follow no class. A reader takes every form that was ever written: a new field is read with a default, and a change
of meaning is a new kind. tests/engine/saved holds files that must open for ever.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Fields = dict[str, Any]


class Kind(NamedTuple):
    """A record's `name`, the class that it is `of`, and the maps to its fields and back."""

    name: str
    of: type
    write: Callable[[Any], Fields]
    read: Callable[[Fields], Any]


def plain(name: str, of: type, fields: str, **readers: Callable[[Any], Any]) -> Kind:
    """For a class whose attributes and keywords are, at present, named as the `fields` are.

    A field that an earlier release did not write takes the class's default.
    """
    keys = fields.split()
    return Kind(
        name,
        of,
        lambda thing: {key: getattr(thing, key) for key in keys},
        lambda saved: of(**{key: readers.get(key, lambda same: same)(saved[key]) for key in saved.keys() & keys}),
    )


def expect(holds: Any, what: str) -> None:
    """Compiled kernels trust the shapes that they are given."""
    if not holds:
        raise ValueError(f"{what} do not fit together")
