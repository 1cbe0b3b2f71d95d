"""A process that runs a target and can be ended, with all that the target started, when it hangs.

A thread cannot be stopped, a signal does not reach compiled code, and dask's workers may not use multiprocessing.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import weakref
from collections import deque
from typing import IO, Any

from rise_py.common.failure import Cause, Failure
from rise_py.common.types import Array
from rise_py.engine.evaluation.outcomes import as_curve, attempt
from rise_py.engine.evaluation.parcel import adopt, surroundings, unpack

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_HELD = 2  # functions in a guard: a target, and its form with a gradient
_here = threading.local()


def _end(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _close(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:  # a fork leaves its parent's guard running
        _end(process.pid)
    with contextlib.suppress(OSError), process:
        pass


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


class _Guard:
    def __init__(self) -> None:
        command = [sys.executable, "-c", _START, *sys.path]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self.owner = os.getpid()
        self.close = weakref.finalize(self, _close, self.process, self.owner)
        self.keys, self.expired = deque[str](maxlen=_HELD), False

    def _expire(self) -> None:
        self.expired = True
        _end(self.process.pid)

    def ask(self, question: Any, timeout: float | None) -> Any:
        """The answer, or None if the process ended."""
        assert self.process.stdin and self.process.stdout
        alarm, answer = threading.Timer(timeout or threading.TIMEOUT_MAX / 2, self._expire), None
        try:
            alarm.start()
            _send(question, self.process.stdin)
            answer = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            pass
        finally:
            alarm.cancel()
            alarm.join()
            if answer is None or self.expired:
                self.close()
        return answer


class CannotLoad(BaseException):
    """Not an `Exception`, so that it is never taken for a failed evaluation."""


def call_guarded(key: str, packed: bytes, x: Array, timeout: float | None) -> Any:
    """The outcome at `x` of the packed target. A process may die by no fault of its point, so it has two tries."""
    for _ in range(2):
        guard: Any = getattr(_here, "guard", None)
        if guard is None or not guard.close.alive or guard.owner != os.getpid():
            guard = _here.guard = _Guard()
        if key not in guard.keys:
            if problem := guard.ask((surroundings(), packed), None):
                raise CannotLoad(problem)
            guard.keys.append(key)
        if guard.close.alive and (outcome := guard.ask([guard.keys.index(key), x], timeout)) is not None:
            return outcome
        if guard.expired:
            return Failure(Cause.TIMEOUT, f"no result within {timeout:g} s")
    return Failure(Cause.CRASHED, f"the target ended its process, with exit code {guard.process.returncode}")


def serve() -> None:
    """The guard's own loop. The target may use the standard streams, so the pipes move off them."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    questions: queue.SimpleQueue[Any] = queue.SimpleQueue()
    targets = deque[Any](maxlen=_HELD)

    def listen() -> None:
        try:
            while True:
                questions.put(pickle.load(incoming))
        finally:  # whoever asked is gone
            _end(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    while True:
        if isinstance(question := questions.get(), tuple):
            try:
                adopt(*question[0])
                targets.append(unpack(question[1]))
                answer = ""
            except RuntimeError as error:
                answer = str(error)
        else:
            answer = attempt(targets[question[0]], question[1], (), as_curve)
        sys.stdout.flush()
        _send(answer, outgoing)
