"""Handing jobs to workers when that pays, and taking back each result as it comes."""

import math
import numbers
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from functools import cached_property
from typing import Any, TypedDict

from rise_py.common.options import flag
from rise_py.common.types import Array
from rise_py.engine.evaluation import pools
from rise_py.engine.evaluation.outcomes import Target, as_curve, attempt
from rise_py.engine.evaluation.parcel import Absent, Parcel, adopt, receive, surroundings

# Seconds that workers must save: to be started, to be sent a new target, and to be sent one more batch.
START_UP, DELIVERY, ROUND_TRIP = 2.0, 0.3, 0.01
CHUNK_SECONDS = 0.05
_MOST_LOSSES = 4


class Sharing(TypedDict, total=False):
    """The options that say where a target runs; see docs/long-runs.md."""

    use_parallel: bool | None
    n_jobs: int | None
    timeout: float | None


class Running(Sharing, total=False):
    """`Sharing`, and a file that keeps each evaluation."""

    store: str | os.PathLike[str] | None


class WorkersLost(RuntimeError):
    """Workers keep dying, though the target is not in them."""


def _work(parcels: dict[str, Any], around: Any, job: bytes) -> bytes:
    import cloudpickle

    if around is not None:
        adopt(*around)
    receive(parcels)
    function, *arguments = pickle.loads(job)
    return cloudpickle.dumps(function(*arguments))


def _numbered(k: int, function: Callable[..., Any], *arguments: Any) -> tuple[int, Any]:
    return k, function(*arguments)


def _evaluate_chunk(target: Target, rows: list[int], X: Array) -> tuple[list[int], list[Any], float]:
    start = time.perf_counter()
    return rows, [attempt(target, x, (), as_curve) for x in X], (time.perf_counter() - start) / len(X)


class Workers:
    """The workers that one call may use. Jobs refer to its `target`, and to any other function by `send`."""

    def __init__(
        self,
        target: Target,
        use_parallel: bool | None = None,
        n_jobs: int | None = None,
        timeout: float | None = None,
    ) -> None:
        is_count = isinstance(n_jobs, numbers.Real) and not isinstance(n_jobs, bool) and float(n_jobs).is_integer()
        if not (n_jobs is None or (is_count and n_jobs)):
            raise ValueError(f"n_jobs must be a number of workers, or -1 for every core; got {n_jobs!r}")
        if not (timeout is None or (isinstance(timeout, numbers.Real) and timeout > 0)):
            raise ValueError(f"timeout must be a positive number of seconds; got {timeout!r}")
        self._n_jobs = None if n_jobs is None else int(n_jobs)
        self.are_wanted = n_jobs != 1 and (
            n_jobs is not None if use_parallel is None else flag("use_parallel", use_parallel)
        )
        self.target = Parcel(target, None if timeout in (None, math.inf) else timeout)
        self._parcels, self._delivered = [self.target], False
        self._guarded, self._job_seconds, self._mapped_seconds = [self.target], 0.0, 0.0
        self._calls, self._seconds, self._pace = 0, 0.0, math.inf
        if self.target.isolated or (self.are_wanted and not self._is_trusted):
            self.target.packed  # noqa: B018 (a target that cannot travel is refused now)

    @cached_property
    def _is_trusted(self) -> bool:
        """A model's likelihood may start in this process. Other code may crash, or run for hours."""
        return self.target.survey.has_model_file

    @cached_property
    def count(self) -> int:
        return pools.count_workers(self._n_jobs) if self.are_wanted else 1

    def send(self, function: Target, timeout: float | None = None) -> Parcel:
        self._parcels.append(Parcel(function, timeout))
        self._delivered = False
        return self._parcels[-1]

    def send_guarded(self, function: Target | None) -> Target | None:
        """Another form of the target, such as the one with its gradient. It keeps to the same timeout."""
        if function is None:
            return None
        self._guarded.append(self.send(function, self.target.timeout))
        return self._guarded[-1]

    def map(self, jobs: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
        """The results of jobs (function, *arguments), in order. They move to workers once that would pay."""
        for done, (function, *arguments) in enumerate(jobs):
            left = len(jobs) - done
            if self.would_pay(self._job_seconds * left, left, self._mapped_seconds):
                waiting = iter([(_numbered, k, *job) for k, job in enumerate(jobs)][done:])
                finished = {}
                for k, result in self.results(lambda _, waiting=waiting: next(waiting, None), left):  # type: ignore[misc]
                    finished[k] = result
                    while done in finished:
                        yield finished.pop(done)
                        done += 1
                return
            start = time.perf_counter()
            result = function(*arguments)
            self._job_seconds = time.perf_counter() - start
            self._mapped_seconds += self._job_seconds
            yield result

    def would_pay(self, seconds: float, jobs: int, spent: float = 0.0) -> bool:
        """For work that would take `seconds` here, after like work that took `spent`."""
        if self.are_wanted and not self._is_trusted:
            return min(self.count, jobs) > 1
        cost = ROUND_TRIP if self._delivered else DELIVERY if pools.Processes.idle else START_UP
        if not (self.are_wanted and seconds > 2 * ROUND_TRIP and seconds + spent > cost):
            return False
        return (seconds + spent) * (1 - 1 / min(self.count, jobs)) > cost

    def results(self, next_job: Callable[[pools.Pool], tuple[Any, ...] | None], jobs: int) -> Iterator[Any]:
        """The results of jobs (function, *arguments), as they finish. At most `jobs` can run at once.

        `next_job` is told the pool, and gives None when nothing is ready. The job of a worker that
        dies is run again. If that recurs, the target moves to guard processes, where a crash fails one evaluation.
        """
        import cloudpickle

        pool = pools.open_pool(self.count, jobs)
        around = surroundings() if pool.shares_surroundings else None
        running: dict[Future[bytes], tuple[bytes, int]] = {}
        again: deque[tuple[bytes, int]] = deque()
        with_parcels, self._delivered = 0 if self._delivered else pool.size, True

        def submit(job: bytes, losses: int, in_full: bool) -> None:
            parcels = {p.key: (p.packed if in_full else None, p.timeout, p.isolated) for p in self._parcels}
            running[pool.submit(_work, parcels, around if in_full else None, job)] = job, losses

        try:
            while True:
                while again:
                    submit(*again.popleft(), in_full=True)
                while len(running) < pool.places() and (job := next_job(pool)) is not None:
                    submit(cloudpickle.dumps(job), 0, in_full=with_parcels > 0)
                    with_parcels -= 1
                if not running:
                    return
                for future in sorted(wait(running, 1.0, FIRST_COMPLETED).done, key=lambda f: _error(f) is not None):
                    (sent, losses), error = running.pop(future), _error(future)
                    if error is None:
                        yield pickle.loads(future.result())
                    elif isinstance(error, Absent):
                        again.append((sent, losses))
                    elif not isinstance(error, pool.losses):
                        raise error
                    elif losses < _MOST_LOSSES:
                        for parcel in self._guarded:
                            parcel.isolated |= losses >= pool.tolerance
                        again.append((sent, losses + 1))
                    else:
                        raise WorkersLost(f"workers keep dying; is there memory for all of them? ({error})")
        finally:
            pool.release(running)

    def outcomes(self, X: Array, chunk_seconds: float = CHUNK_SECONDS) -> Iterator[tuple[int, Any]]:
        """(row, outcome) for each row of `X`, in any order. Penalties are not looked for."""
        first, is_sent, asked = 0, self.are_wanted and not self._is_trusted and self.count > 1, self._seconds
        while first < len(X) and not is_sent:
            start = time.perf_counter()
            outcome = attempt(self.target, X[first], (), as_curve)
            self._seconds += time.perf_counter() - start if self._calls else 0.0  # the first call compiles
            self._calls += 1
            yield first, outcome
            first += 1
            if self._seconds > asked + ROUND_TRIP:
                left, asked = len(X) - first, self._seconds
                is_sent = self.would_pay(left * asked / (self._calls - 1), left, asked)
        if first == len(X):
            return
        done = 0

        def next_chunk(pool: pools.Pool) -> tuple[Any, ...] | None:
            nonlocal first
            size = min(chunk_seconds * pool.remoteness / self._pace, done, (len(X) - first) / (2 * pool.size))
            rows = list(range(first, min(first + max(int(size), 1), len(X))))
            first += len(rows)
            return (_evaluate_chunk, self.target, rows, X[rows]) if rows else None

        for rows, outcomes, pace in self.results(next_chunk, len(X) - first):
            # Failures are often quick, so the pace follows slow chunks at once and quick ones by steps.
            self._pace, done = max(pace, 0.5 * self._pace if done else 1e-9), done + len(rows)
            yield from zip(rows, outcomes)


def _error(future: Future[Any]) -> BaseException | None:
    return CancelledError() if future.cancelled() else future.exception()
