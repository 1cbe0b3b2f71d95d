"""Results in files that every later release opens. docs/file-format.md is the specification."""

import contextlib
import io
from typing import Any

from rise_py.common.files import FilePath, SavedFileError, as_path, replacing


class Saveable:
    """A result that `save` writes and `load` reads."""

    def save(self, file: FilePath) -> None:
        """Write this to `file`, for `load`. An earlier file of that name stays whole until the new one is."""
        save(self, file)


def save(result: Any, file: FilePath) -> None:
    """Write a surrogate, a design, a mode, a sensitivity result or chains; or a list or a dict of them."""
    from rise_py.engine.evaluation.ledger import is_ledger
    from rise_py.engine.saving.archive import write_archive

    path = as_path(file, "file")
    if path.exists() and is_ledger(path):
        raise SavedFileError(f"{path} is a store, a checkpoint or another database; save under another name")
    with replacing(path) as stream:
        write_archive(result, stream)


def load(file: FilePath) -> Any:
    """What was saved in `file`. A store gives its `Design`, and a checkpoint its chains. No stored code runs."""
    from rise_py.engine.evaluation.ledger import Ledger, is_ledger
    from rise_py.engine.evaluation.store import stored_design
    from rise_py.engine.samplers.checkpoint import checkpointed_chains
    from rise_py.engine.saving.archive import read_archive

    path = as_path(file, "file", must_exist=True)
    if is_ledger(path):
        with contextlib.closing(Ledger(path)) as ledger:
            return checkpointed_chains(ledger) if ledger.purpose == "checkpoint" else stored_design(ledger)
    with path.open("rb") as stream:
        return read_archive(stream, str(path))


def to_bytes(value: Any) -> bytes:
    from rise_py.engine.saving.archive import write_archive

    write_archive(value, stream := io.BytesIO())
    return stream.getvalue()


def from_bytes(archive: bytes) -> Any:
    from rise_py.engine.saving.archive import read_archive

    return read_archive(io.BytesIO(archive), "a part of the database")
