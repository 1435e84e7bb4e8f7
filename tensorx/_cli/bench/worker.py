"""Runs each library in its own process, to isolate thread pools and contain crashes."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar, cast

from tensorx._cli.bench.results import Outcome, Status
from tensorx._cli.bench.service import Service

_P = ParamSpec("_P")
_T = TypeVar("_T")

_LAUNCHER = Path(__file__).with_name("launch.py")
_IMPORT_SECONDS = 120.0
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "PJRT_NPROC",  # the size of JAX's thread pool
)
# These override OpenBLAS's view of the processor, which would handicap NumPy.
_UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# TF32 is faster than float32 because it keeps 10 bits of 23, so nobody may use it.
_TF32_VARIABLES = ("NVIDIA_TF32_OVERRIDE", "CUPY_TF32", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")


class WorkerError(Exception):
    """A request that got no value; `outcome` says why."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.detail)
        self.outcome = outcome


def worker_environment(threads: int | None) -> dict[str, str]:
    """Return the environment variables of a worker process."""
    environment = {k: v for k, v in os.environ.items() if k not in _UNSET_VARIABLES}
    environment["JAX_PLATFORMS"] = "cpu"
    environment.update(dict.fromkeys(_TF32_VARIABLES, "0"))
    if threads is not None:
        environment.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    return environment


class Worker:
    """The parent's handle on one library. The process starts on demand, and again if it dies."""

    def __init__(
        self, name: str, threads: int | None, timeout: float | None = None, device: str = "cpu"
    ) -> None:
        self.name = name
        self._threads = threads
        self._timeout = timeout
        self._device = device
        self._resources = ExitStack()
        self._running = False
        self._version: str | None = None

    def launch(self) -> None:
        """Begin importing the library, without waiting for it."""
        if self._running:
            return
        self._connection, far_end = Pipe()
        self._resources.enter_context(self._connection)
        self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", _LAUNCHER, self.name, str(far_end.fileno()), *sys.path],
                env=worker_environment(self._threads),
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[far_end.fileno()],
                process_group=0,  # Ctrl-C reaches only the parent, which then ends its workers
            )
        self._resources.enter_context(self._process)
        self._resources.callback(self._process.kill)
        self._running = True
        self._send("start", (self.name, self._threads, self._device))

    def ready(self) -> str:
        """Wait until the library is imported, and return its version."""
        self.launch()
        if self._version is None:
            try:
                self._version = str(self._receive(_IMPORT_SECONDS))
            except WorkerError:
                self.close()
                raise
        return self._version

    def call(
        self, method: Callable[Concatenate[Service, _P], _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        """Call a method of the `Service` in the process, with positional arguments."""
        return self.submit(method, *args, **kwargs)()

    def submit(
        self, method: Callable[Concatenate[Service, _P], _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> Callable[[], _T]:
        """Start a `call`, and return a function that waits for its result."""
        self.ready()
        self._send(method.__name__, args)
        return lambda: cast(_T, self._receive(self._timeout))

    def close(self) -> None:
        """End the process, whatever it is doing."""
        self._running, self._version = False, None
        self._resources.close()

    def _send(self, method: str, arguments: tuple[object, ...]) -> None:
        with suppress(OSError):  # a dead process is noticed when its answer is due
            self._connection.send((method, arguments))

    def _receive(self, timeout: float | None) -> object:
        try:
            if self._connection.poll(timeout):
                answer = self._connection.recv()
            else:
                answer = Outcome(Status.TIMEOUT, detail=f"no answer in {timeout:g} s")
                self.close()
        except (EOFError, OSError):
            answer = Outcome(Status.DIED, detail=self._cause_of_death())
            self.close()
        if isinstance(answer, Outcome):
            if answer.status is Status.FAILED and self._device != "cpu":
                self.close()  # after a kernel's fault, every CUDA call of the process fails
            raise WorkerError(answer)
        return answer

    def _cause_of_death(self) -> str:
        try:
            code = self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            return "the process stopped answering"
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the process died ({cause})", *last_line])
