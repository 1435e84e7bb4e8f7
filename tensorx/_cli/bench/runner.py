"""Measures cases: checks every library's result, then times the libraries in turn."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import TypeVar

from tensorx._cli import dtypes
from tensorx._cli.bench.agreement import Sample, difference
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.libraries import REFERENCE, SUBJECT
from tensorx._cli.bench.results import Outcome, Row, Run, Settings, Status
from tensorx._cli.bench.service import Service
from tensorx._cli.bench.worker import Worker, WorkerError
from tensorx._cli.errors import CommandError

_T = TypeVar("_T")

# A peer this many times slower than another, and slower than a round, is timed only once.
_TOO_SLOW_RATIO = 4


def run_cases(
    cases: Iterable[Case], settings: Settings, after_row: Callable[[Run], object] = id
) -> Run:
    """Measure `cases`. No worker outlives the call, however it ends."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    threads, device = settings.threads, settings.device
    subject = Worker(SUBJECT, threads, None, device)
    peers = [Worker(name, threads, settings.patience, device) for name in settings.peers]
    reference = Worker(REFERENCE, None, settings.patience)
    with ExitStack() as stack:
        stack.callback(reference.close)
        for worker in (subject, *peers):  # nothing is timed yet, so the imports may overlap
            stack.callback(worker.close)
            worker.launch()
        try:
            versions = {SUBJECT: subject.ready()}
            machine = subject.call(Service.describe)
        except WorkerError as error:
            raise CommandError(f"tensorx did not start: {error}") from error
        absent = {}
        for peer in peers:
            try:
                versions[peer.name] = peer.ready()
            except WorkerError as error:
                absent[peer.name] = error.outcome
        present = [peer for peer in peers if peer.name in versions]
        limits = _Roofline(subject, settings)
        rows: list[Row] = []
        for case in cases:
            rows.append(_Trial(case, settings, subject, present, reference).run(limits))
            after_row(Run(started, machine, settings, versions, absent, rows))
    return Run(started, machine, settings, versions, absent, rows)


class _Roofline:
    """The machine's peak rates, each measured when a case first needs it."""

    def __init__(self, subject: Worker, settings: Settings) -> None:
        @cache
        def peak(method: Callable[[Service, _T], float], argument: _T) -> float:
            return max(subject.call(method, argument) for _ in range(settings.rounds))

        self._peak = peak
        self._on_cuda = settings.on_cuda

    def least_seconds(self, case: Case, traffic: int, flops: int | None) -> float | None:
        """Return the roofline time: the longer of the memory time and the arithmetic time."""
        arithmetic = dtypes.arithmetic_dtype(case.dtype)
        if self._on_cuda and case.dtype in ("float16", "bfloat16"):
            arithmetic = "float16"  # both run on tensor cores
        if not case.group.hardware_bound or (flops and not arithmetic):
            return None
        # Four significant bits tell the cache levels apart and let similar cases share a figure.
        spare_bits = max(0, traffic.bit_length() - 4)
        working_set = traffic >> spare_bits << spare_bits
        moving = traffic / self._peak(Service.peak_bandwidth, working_set)
        computing = flops / self._peak(Service.peak_flops, arithmetic) if flops else 0.0
        return max(moving, computing)


class _Trial:
    """Checks and times one case in every library."""

    def __init__(
        self,
        case: Case,
        settings: Settings,
        subject: Worker,
        peers: list[Worker],
        reference: Worker,
    ) -> None:
        self._case = case
        self._settings = settings
        self._workers = {worker.name: worker for worker in (subject, *peers)}
        self._reference = reference
        self._outcomes: dict[str, Outcome] = {}
        self._samples: dict[str, Sample] = {}  # of the libraries still taking part

    def run(self, limits: _Roofline) -> Row:
        self._prepare()
        if SUBJECT in self._samples:
            self._check()
        self._time()
        if self._case.group.compiled:
            self._time_compiling()
        result = self._samples.get(SUBJECT)
        if result is None:
            return Row(self._case, self._outcomes)
        traffic = self._case.traffic(result.shape, result.dtype)
        flops = self._case.flops(result.shape)
        try:
            least = limits.least_seconds(self._case, traffic, flops)
        except WorkerError as error:  # the case's own figures still stand
            least, detail = None, f"the machine's limit was not measured: {error}"
            self._outcomes[SUBJECT] = replace(self._outcomes[SUBJECT], detail=detail)
        return Row(self._case, self._outcomes, traffic, flops, least)

    def _drop(self, name: str, outcome: Outcome) -> None:
        self._outcomes[name] = outcome
        self._samples.pop(name, None)

    def _prepare(self) -> None:
        pending = {}
        for name, worker in self._workers.items():
            self._outcomes[name] = Outcome(Status.OK)
            with self._dropping_on_error(name):
                if self._settings.on_cuda:  # drawing the large inputs is most of a GPU run
                    pending[name] = worker.submit(Service.prepare, self._case)
                else:
                    self._samples[name] = worker.call(Service.prepare, self._case)
        for name, sample in pending.items():
            with self._dropping_on_error(name):
                self._samples[name] = sample()

    @contextmanager
    def _dropping_on_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self._drop(name, error.outcome)

    def _check(self) -> None:
        """Compare with the peers; if any differs, or none ran, the reference decides."""
        own, dtype = self._samples[SUBJECT], self._case.dtype
        peers = {name: sample for name, sample in self._samples.items() if name != SUBJECT}
        mismatches = {
            name: gap for name, sample in peers.items() if (gap := difference(sample, own, dtype))
        }
        if peers and not mismatches:
            return
        try:
            fault = difference(own, self._reference.call(Service.prepare, self._case), dtype)
            self._reference.call(Service.release)
        except WorkerError as error:
            if not peers:
                self._outcomes[SUBJECT] = Outcome(Status.UNCHECKED, detail=str(error))
                return
            outvoted = len(mismatches) == len(peers)
            fault = f"differs from {' and '.join(mismatches)}" if outvoted else None
        if fault:
            self._drop(SUBJECT, Outcome(Status.WRONG, detail=fault))
        else:
            for name, gap in mismatches.items():
                self._outcomes[name] = Outcome(Status.INEXACT, detail=gap)

    def _time(self) -> None:
        """Time the libraries in alternating rounds, so that brief noise affects only one round."""
        best: dict[str, float] = {}
        for _ in range(self._settings.rounds):
            for name in [name for name in self._samples if not self._too_slow(name, best)]:
                try:
                    seconds = self._workers[name].call(Service.time, self._settings.round_seconds)
                except WorkerError as error:
                    self._drop(name, error.outcome)
                    best.pop(name, None)
                else:
                    best[name] = min(seconds, best.get(name, seconds))
        for name, seconds in best.items():
            self._outcomes[name] = replace(self._outcomes[name], seconds=seconds)

    def _time_compiling(self) -> None:
        """Add what compiling cost each library, and the time of tensorx without it."""
        for name in list(self._samples):
            with self._dropping_on_error(name):
                first = self._workers[name].call(Service.first_call)
                eager = self._eager_seconds() if name == SUBJECT else None
                self._outcomes[name] = replace(
                    self._outcomes[name], first_call_seconds=first, eager_seconds=eager
                )

    def _eager_seconds(self) -> float:
        subject, settings = self._workers[SUBJECT], self._settings
        return min(
            subject.call(Service.time_eagerly, self._case, settings.round_seconds)
            for _ in range(settings.rounds)
        )

    def _too_slow(self, name: str, best: dict[str, float]) -> bool:
        if name == SUBJECT or name not in best:
            return False
        fastest_peer = min(seconds for other, seconds in best.items() if other != SUBJECT)
        return best[name] > max(_TOO_SLOW_RATIO * fastest_peer, self._settings.round_seconds)
