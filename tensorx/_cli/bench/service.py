"""What runs inside a worker process: one library, answering one request at a time."""

import gc
import time
import timeit
from multiprocessing.connection import Connection
from typing import Any, cast

import numpy as np

from tensorx._cli.bench.agreement import Sample, take_sample
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.cuda_libraries import CUDA_LIBRARIES
from tensorx._cli.bench.libraries import LIBRARIES, Library, Tensorx
from tensorx._cli.bench.memory import peak_growth
from tensorx._cli.bench.results import Outcome, Status
from tensorx._cli.bench.timing import seconds_per_call, wait_until_idle
from tensorx._cli.errors import one_line


class Service:
    """The requests that a worker answers."""

    def start(self, name: str, threads: int | None, device: str = "cpu") -> str:
        """Import the library and return its version."""
        if device == "cpu":
            self._library: Library = LIBRARIES[name](threads)
        else:
            self._library = on_cuda = CUDA_LIBRARIES[name](threads)
            on_cuda.open(int(device.removeprefix("cuda:")))
        self._scope: dict[str, Any] = {}
        gc.freeze()  # keeps later collections from walking the library's modules
        return self._library.version

    def prepare(self, case: Case) -> Sample:
        """Make `case` the one to time, and return a sample of its result."""
        self.release()
        statement, self._scope = self._library.bind(case)
        self._timer = self._library.timer(case, timeit.Timer(statement, globals=self._scope))
        times_first_call = case.group.compiled and self._library.compiles(case)
        if times_first_call:
            self._library.warm_up_compiler()
        started = time.perf_counter()
        result = eval(statement, self._scope)
        self._first_call = time.perf_counter() - started if times_first_call else None
        if isinstance(result, list):
            array = np.asarray(result)
            return take_sample(array, array.dtype.name)
        return take_sample(*self._library.export(result))

    def release(self) -> None:
        """Free the inputs of the last case."""
        self._scope.clear()
        self._library.release()

    def time(self, duration: float) -> float:
        """Return the seconds that one call of the prepared case takes."""
        return seconds_per_call(self._timer, duration, self._library.batch_seconds)

    def first_call(self) -> float | None:
        """Return the seconds of the prepared program's first call, if the library compiled it."""
        return self._first_call

    def time_eagerly(self, case: Case, duration: float) -> float:
        """Return the seconds that one call of the prepared `case` takes without `jit`."""
        calls = timeit.Timer(str(self._library.expression_for(case)), globals=self._scope)
        return seconds_per_call(calls, duration, self._library.batch_seconds)

    def peak_memory(self, case: Case) -> int:
        """Return the bytes that the first call of `case` takes beyond its inputs."""
        statement, scope = self._library.bind(case)
        return peak_growth(lambda: eval(statement, scope))

    def describe(self) -> dict[str, object]:
        """Return the machine and the build as tensorx sees them."""
        return cast(Tensorx, self._library).describe()

    def peak_flops(self, dtype: str) -> float:
        """Return the most FLOP/s that the device can do."""
        return cast(Tensorx, self._library).peak_flops(dtype)

    def peak_bandwidth(self, nbytes: int) -> float:
        """Return the most bytes/s that it can move in a working set of `nbytes`."""
        return cast(Tensorx, self._library).peak_bandwidth(nbytes)


def serve(connection: Connection) -> None:
    """Answer each (method, arguments) with its value, or with an `Outcome` if it fails."""
    service = Service()
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            answer = getattr(service, method)(*arguments)
        except Exception as error:
            answer = Outcome(_status_of(error), detail=one_line(error))
        # The answer lets the next library start, so it waits until the cores are free.
        wait_until_idle()
        connection.send(answer)


def _status_of(error: Exception) -> Status:
    if isinstance(error, NotImplementedError):
        return Status.UNSUPPORTED
    if isinstance(error, ModuleNotFoundError) and error.name in {*LIBRARIES, *CUDA_LIBRARIES}:
        return Status.MISSING
    return Status.FAILED
