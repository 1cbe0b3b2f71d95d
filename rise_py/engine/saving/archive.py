"""The container: a zip of one JSON document and of the arrays that it names."""

import json
import math
import struct
import zipfile
import zlib
from typing import IO, Any

import numpy as np

from rise_py.common.files import SavedFileError
from rise_py.engine.saving import priors, processes, regressors, results, surrogates

FORMAT, VERSION = "rise_py", 1
KINDS = [*priors.KINDS, *surrogates.KINDS, *processes.KINDS, *regressors.KINDS, *results.KINDS]
_BY_TYPE, _BY_NAME = {kind.of: kind for kind in KINDS}, {kind.name: kind for kind in KINDS}
_CONTENTS = "contents.json"
_TYPES = {"f": "<f8", "i": "<i8", "u": "<u8", "b": "|b1"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError, AttributeError)


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.records: list[dict[str, Any]] = []
        self._archive = archive
        self._written: dict[int, tuple[Any, int]] = {}
        self._arrays: dict[Any, list[tuple[Any, str]]] = {}

    def value(self, thing: Any) -> Any:
        if isinstance(thing, np.generic):
            thing = thing.item()
        if isinstance(thing, float):
            return float(thing) if math.isfinite(thing) else {"$float": str(float(thing))}
        if thing is None or isinstance(thing, int | str):
            return thing
        if isinstance(thing, np.ndarray) and thing.dtype.kind in _TYPES:
            return {"$array": self._array(thing.astype(_TYPES[thing.dtype.kind], copy=False))}
        if type(thing) in _BY_TYPE:
            return {"$record": self._record(thing)}
        if isinstance(thing, list | tuple):
            return [self.value(item) for item in thing]
        if isinstance(thing, dict) and all(isinstance(key, str) for key in thing):
            fields = {key: self.value(item) for key, item in thing.items()}
            return {"$dict": fields} if any(key.startswith("$") for key in fields) else fields
        raise TypeError(
            f"cannot save a {type(thing).__name__}; save takes surrogates, designs, m.estimation, sensitivity "
            "results and chains, and lists or dicts of them by name"
        )

    def _array(self, array: Any) -> str:
        alike = self._arrays.setdefault((array.shape, array.strides, array.dtype, array.flat[:8].tobytes()), [])
        for other, name in alike:
            if np.array_equal(array, other):
                return name
        alike.append((array, name := f"{len(self._archive.filelist)}.npy"))
        with self._archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return name

    def _record(self, thing: Any) -> int:
        if id(thing) not in self._written:
            kind = _BY_TYPE[type(thing)]
            self.records.append({"kind": kind.name, "fields": self.value(kind.write(thing))})
            self._written[id(thing)] = thing, len(self.records) - 1
        return self._written[id(thing)][1]


def write_archive(thing: Any, stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        writer = _Writer(archive)
        value = writer.value(thing)
        contents = {"format": FORMAT, "version": VERSION, "records": writer.records, "value": value}
        archive.writestr(zipfile.ZipInfo(_CONTENTS), json.dumps(contents, allow_nan=False), zipfile.ZIP_DEFLATED)


def _read(archive: zipfile.ZipFile, source: str) -> Any:
    contents, records = json.loads(archive.read(_CONTENTS)), list[Any]()

    def value(saved: Any) -> Any:
        match saved:
            case list():
                return [value(item) for item in saved]
            case {"$float": text}:
                return float(text)
            case {"$record": number}:
                return records[number]
            case {"$array": name}:
                with archive.open(name) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)
            case dict():
                return {key: value(item) for key, item in saved.get("$dict", saved).items()}
        return saved

    if contents["format"] != FORMAT:
        raise ValueError("it is of another format")
    if contents["version"] > VERSION or any(record["kind"] not in _BY_NAME for record in contents["records"]):
        raise SavedFileError(f"{source} was written by a later release; upgrade rise_py")
    if (member := archive.testzip()) is not None:
        raise ValueError(f"{member} fails its checksum")
    for record in contents["records"]:
        records.append(_BY_NAME[record["kind"]].read(value(record["fields"])))
    return value(contents["value"])


def read_archive(stream: IO[bytes], source: str) -> Any:
    if not b"PK".startswith(stream.read(2)):
        raise SavedFileError(f"{source} was not written by save, and is not a store or a checkpoint")
    try:
        with zipfile.ZipFile(stream) as archive:
            return _read(archive, source)
    except SavedFileError:
        raise
    except (*_DAMAGE, LookupError, TypeError, ValueError) as error:
        raise SavedFileError(
            f"{source} is cut off or damaged, or was not written by save ({error}); restore it from a copy"
        ) from error
