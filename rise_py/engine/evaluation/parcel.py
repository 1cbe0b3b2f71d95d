"""A function that travels to each worker once, and that may be kept in a process of its own."""

import contextlib
import os
import pickle
import sys
import threading
import uuid
import weakref
from functools import cached_property
from typing import Any

from rise_py.common.types import Array
from rise_py.engine.evaluation.identity import Survey
from rise_py.engine.evaluation.outcomes import Target

_originals: "weakref.WeakValueDictionary[str, Parcel]" = weakref.WeakValueDictionary()
_here = threading.local()


class Absent(Exception):
    """This worker has not been sent the parcel yet."""


class Parcel:
    """Calls `function`; with a `timeout`, or once `isolated`, in a guard process. It pickles as its `key` alone."""

    def __init__(self, function: Target, timeout: float | None = None) -> None:
        if not callable(function):
            raise TypeError(f"the target must be a function of the parameter vector; got {type(function).__name__}")
        self.function, self.timeout, self.isolated = function, timeout, timeout is not None
        self.key = uuid.uuid4().hex
        _originals[self.key] = self

    def __call__(self, x: Array) -> Any:
        if not self.isolated:
            return self.function(x)
        from rise_py.engine.evaluation.guard import call_guarded

        return call_guarded(self.key, self.packed, x, self.timeout)

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.function)

    @cached_property
    def packed(self) -> bytes:
        """The user's own modules go by value: a worker may lack them, or hold an older state of them."""
        import cloudpickle

        own = self.survey.modules - cloudpickle.list_registry_pickle_by_value() - {"__main__"}
        with contextlib.suppress(Exception), contextlib.ExitStack() as stack:
            for module in (sys.modules[name] for name in own if name in sys.modules):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return cloudpickle.dumps(self.function)
        try:
            return cloudpickle.dumps(self.function)
        except Exception as error:
            raise TypeError(
                f"the target cannot be sent to another process ({error}); open files, locks and connections "
                "inside it, or run without use_parallel and timeout"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self.key,)


def _find(key: str) -> Parcel:
    return _originals[key] if key in _originals else _here.parcels[key]


def unpack(packed: bytes) -> Target:
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise RuntimeError(
            f"a worker cannot load the target ({type(error).__name__}: {error}); install what it needs there"
        ) from None


def receive(sent: dict[str, tuple[bytes | None, float | None, bool]]) -> None:
    """In a worker, hold these parcels and no others. Each is (its bytes if they came, timeout, isolated)."""
    held = getattr(_here, "parcels", {})
    _here.parcels = held = {key: held[key] for key in sent if key in held}
    for key, (packed, timeout, isolated) in sent.items():
        if key in _originals:
            continue
        if key not in held:
            if packed is None:
                raise Absent
            held[key] = Parcel(float if isolated else unpack(packed), timeout)
            held[key].key, held[key].packed = key, packed
        held[key].isolated = isolated


def surroundings() -> tuple[str, list[str], dict[str, str]]:
    """What a process that was started earlier must catch up with."""
    return os.getcwd(), list(sys.path), {k: v for k, v in os.environ.items() if not k.endswith("_THREADS")}


def adopt(folder: str, path: list[str], variables: dict[str, str]) -> None:
    os.chdir(folder)
    sys.path[:] = path
    for name in [name for name in os.environ if name not in variables and not name.endswith("_THREADS")]:
        del os.environ[name]
    os.environ.update(variables)
