"""Running chains in stretches, here or in workers, and keeping what each stretch brings."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.reports import progress_bar, warn
from rise_py.common.types import Array
from rise_py.engine.evaluation import Density, Interrupted, Limits, Workers
from rise_py.engine.evaluation.identity import Identity, identify, without_state
from rise_py.engine.samplers.course import GO_ON_LATER, Course, Helpers, LimitReached, Schedule, Walker
from rise_py.engine.samplers.results import Chain, Chains, Continuation, Stats
from rise_py.engine.samplers.streams import State
from rise_py.priors import JointPrior

if TYPE_CHECKING:
    from rise_py.engine.samplers.checkpoint import Checkpoint

MAX_KEPT_NUMBERS = 1_000_000_000
# The seconds of a stretch: the first, which shows whether workers would pay; one here; one in a worker.
_TRIAL, STRETCH, _SENT_STRETCH = 0.05, 0.5, 1.0


def check_room(N: int, nchain: int, d: int) -> None:
    if N * nchain * d > MAX_KEPT_NUMBERS:
        raise ValueError(f"the kept draws would pass {MAX_KEPT_NUMBERS:,} numbers; lower N and raise thinning")


class Record:
    """The draws of one course, and its `state` after the last of them."""

    def __init__(self, room: int, members: int, d: int) -> None:
        self._draws, self._values = np.empty((members, room, d)), np.empty((members, room))
        self.kept = 0
        self.state: State | None = None

    def add(self, rows: Array, state: State | None) -> None:
        rows = rows[: self._values.shape[1] - self.kept].swapaxes(0, 1)
        end = self.kept + rows.shape[1]
        self._draws[:, self.kept : end], self._values[:, self.kept : end] = rows[..., :-1], rows[..., -1]
        self.kept, self.state = end, state

    def chains(self) -> Iterator[Chain]:
        state, members = self.state, len(self._draws)
        if state is None or not self.kept:
            return
        for k in range(members):
            stats = Stats(
                int(state["moves"][k]) / state["steps"],
                # An ensemble's calls are shared out, so that its members' counts add up.
                (state["calls"] + k) // members,
                (state["warmup_calls"] + k) // members,
                state["seconds"] / members,
                state["warmup_seconds"] / members,
                state["confirmed"] / state["screened"] if state["screened"] else math.nan,
                dict(state["failures"]) if k == 0 else {},
            )
            yield Chain(self._draws[k, : self.kept], self._values[k, : self.kept], stats, state["SIG"], state["c"])


def as_chains(records: list[Record], like: Chains, thinning: int, identity: Identity, helpers: Helpers) -> Chains:
    """With the names, density and priors of `like`. They can go on if each state is that of the last draw."""
    states = [each.state for each in records if each.state and each.state["steps"] // thinning == each.kept]
    onward = Continuation(states, thinning, identity, helpers) if len(states) == len(records) else None
    chains = tuple(chain for record in records for chain in record.chains())
    return Chains(chains, like.names, like.density, like.priors, onward)


class Run:
    """The chains of one call. Walkers are made on `density` and `helpers`, which can travel to `workers`."""

    def __init__(
        self,
        target: Density,
        names: list[str],
        priors: JointPrior | None,
        helpers: Helpers,
        schedule: Schedule,
        progress: bool,
        limits: Limits = Limits(),  # noqa: B008 (a tuple)
        **sharing: Any,
    ) -> None:
        self.workers, self.progress = Workers(target.target, **sharing), progress
        with_gradient = self.workers.send_guarded(target.with_gradient)
        self.density = Density(self.workers.target, target.lb, target.ub, None, with_gradient, limits)
        self.helpers = {name: self.workers.send(each) if callable(each) else each for name, each in helpers.items()}
        self.helpers["workers"] = self.workers
        self.blank, self._own_helpers, self._schedule = Chains((), names, target, priors), helpers, schedule
        self.checkpoint: Checkpoint | None = None
        self.records: list[Record] = []
        self._before, self._was_cut = identify(target.target), False

    @contextlib.contextmanager
    def stage(self, density: Density, fraction: float) -> Iterator[None]:
        """Work before the first draw, within a `fraction` of what is left of the limits.

        With a checkpoint it is never cut short, so that the draws do not depend on where calls ended.
        """
        density.was_cut = False
        with density.held_to(1.0 if self.checkpoint else fraction):
            yield
        if density.was_cut and self.checkpoint:
            raise LimitReached(GO_ON_LATER)
        self._was_cut |= density.was_cut

    def _migrated(self, states: Sequence[State | None]) -> Sequence[State | None]:
        """The states as they are, unless some are of the first release's automatic sampler."""
        if not any(state and state["sampler"] == "automatic" for state in states):
            return states
        from rise_py.engine.samplers.automatic import migrated

        return migrated(states, self)

    def _restored(self, number: int, state: State) -> Course:
        return Course.restored(number, state, self.density.share(), self.helpers)

    def restore(self, states: list[State]) -> list[Course]:
        return [self._restored(k, state) for k, state in enumerate(self._migrated(states)) if state]

    def _share_limits(self, courses: list[Course]) -> None:
        """Each course gets an equal part of the calls that are left. Its burn-in may take half of that."""
        whole, now, fraction = self.density.limits, time.time(), 1.0 if self.checkpoint else 0.5
        each = (whole.calls - sum(course.walker.density.calls for course in courses)) / len(courses)
        for course in courses:
            density = course.walker.density
            density.limits = Limits(density.calls + each, whole.deadline)
            course.burnin_limits = Limits(density.calls + fraction * each, now + fraction * (whole.deadline - now))

    def _new_courses(self, walkers: Callable[[], Iterator[Walker]], burnin: int) -> list[Course]:
        self.density.journal = self.checkpoint.journal() if self.checkpoint else None
        courses, clock = list[Course](), time.perf_counter()
        try:
            for number, walker in enumerate(walkers()):
                courses.append(Course(number, walker, burnin, time.perf_counter() - clock))
                clock = time.perf_counter()
        except ValueError as error:
            if self.checkpoint and not isinstance(error, LimitReached):
                self.checkpoint.abandon_start()
            raise
        return courses

    def start(self, walkers: Callable[[], Iterator[Walker]], burnin: int) -> list[Course]:
        """New courses, or those of the checkpoint."""
        checkpoint = self.checkpoint
        states = self._migrated(checkpoint.states() if checkpoint else [])
        courses = [] if states and all(states) else self._new_courses(walkers, burnin)
        states = states or [None] * len(courses)
        courses = [self._restored(k, state) if state else courses[k] for k, state in enumerate(states)]
        self.records = [Record(self._schedule.N, np.size(c.walker.f), len(self.blank.names)) for c in courses]
        if checkpoint:
            checkpoint.begin(len(courses))
            for course, record, state in zip(courses, self.records, states):
                course.walker.density.journal = checkpoint.journal(course.number)
                checkpoint.fill(course.number, record, state)
        return courses

    def _stretches(self, courses: list[Course]) -> Iterator[tuple[Course, Array]]:
        schedule, workers = self._schedule, self.workers
        waiting, seconds, pace = deque(c for c in courses if not c.is_over(schedule)), _TRIAL, 0.0
        while waiting and not workers.would_pay(pace * sum(c.steps_left(schedule) for c in waiting), len(waiting)):
            course = waiting.popleft()
            was_frozen, left, spent = course.burnin is None, course.steps_left(schedule), course.seconds
            # Under a deadline the courses take turns, so that they end with like lengths.
            turn = (self.density.limits.deadline - time.time()) / (4 * len(courses))
            yield course.advance(schedule, min(seconds, turn))
            if (made := left - course.steps_left(schedule)) and was_frozen == (course.burnin is None):
                seconds, pace = STRETCH, (course.seconds - spent) / made
            # Every burn-in comes first, and the clock never changes the order in which the target is called.
            if not course.is_over(schedule):
                goes_on = was_frozen == (course.burnin is None) and turn == math.inf
                (waiting.appendleft if goes_on else waiting.append)(course)

        def next_stretch(_: Any) -> tuple[Any, ...] | None:
            return (Course.advance, waiting.popleft(), schedule, _SENT_STRETCH) if waiting else None

        for course, rows in workers.results(next_stretch, len(waiting)) if waiting else ():
            yield course, rows
            if not course.is_over(schedule):
                waiting.append(course)

    def _chains(self) -> Chains:
        identity = without_state(self._before, self._before, identify(self.blank.density.target))
        return as_chains(self.records, self.blank, self._schedule.thinning, identity, self._own_helpers)

    def finish(self, start: Callable[[], list[Course]]) -> Chains:
        try:
            self._share_limits(courses := start())
            left = [course.steps_left(self._schedule) for course in courses]
            with progress_bar(sum(left), "sampling", self.progress) as bar:
                for course, rows in self._stretches(courses):
                    self._keep(course, rows)
                    bar.update(left[course.number] - (now := course.steps_left(self._schedule)))
                    left[course.number] = now
        except KeyboardInterrupt:
            chains = self._chains()
            kept = f"{sum(len(chain.draws) for chain in chains):,} finished draws are in this error's .chains"
            raise Interrupted(f"{kept}; at a prompt that is sys.last_value.chains", chains=chains or None) from None
        results, N = self._chains(), self._schedule.N
        if not results:
            raise LimitReached("MaxTime or MaxFunEvals ran out before the first draw; raise it")
        if self._was_cut:
            warn("MaxTime or MaxFunEvals cut the search or the warm-up short, so a peak may have been missed")
        if (fewest := min(len(chain.draws) for chain in results)) < N:
            warn(f"MaxTime or MaxFunEvals stopped a chain after {fewest:,} of {N:,} draws")
        for problem in results.mcmc.problems:
            warn(problem)
        return results

    def _keep(self, course: Course, rows: Array) -> None:
        record, state = self.records[course.number], course.state() if course.burnin is None else None
        first, cautions, course.walker.cautions = record.kept, course.walker.cautions, ()
        record.add(rows, state)
        if self.checkpoint:
            self.checkpoint.write(course, state, first, rows)
        for caution in cautions:
            warn(caution)


def extend(chains: Chains, N: int, density: Density, helpers: Helpers, progress: bool, **sharing: Any) -> Chains:
    assert chains.continuation is not None
    states, thinning = chains.continuation.states, chains.continuation.thinning
    total, d = N + max(len(chain.draws) for chain in chains), len(chains.names)
    check_room(total, len(chains), d)
    run = Run(density, chains.names, chains.priors, helpers, Schedule(total, thinning), progress, **sharing)
    earlier = iter(chains)
    for state in states:
        run.records.append(Record(total, len(state["moves"]), d))
        if state["steps"] >= thinning:
            members = [next(earlier) for _ in state["moves"]]
            run.records[-1].add(np.stack([np.column_stack([c.draws, c.log_post]) for c in members], axis=1), state)
    return run.finish(lambda: run.restore(states))
