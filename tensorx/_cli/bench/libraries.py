"""How each library takes inputs, runs an expression and gives its result back."""

import importlib
import timeit
import warnings
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorx._cli import dtypes
from tensorx._cli.bench import programs
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.inputs import make_inputs, scatter_rows
from tensorx._cli.bench.timing import BATCH_SECONDS, Timer

SUBJECT = "tensorx"
PEERS = ("numpy", "torch", "jax")
CUDA_PEERS = ("cupy", "torch")
REFERENCE = "reference"

_PROGRAMS = {name: value for name, value in vars(programs).items() if not name.startswith("_")}


class Library:
    """Adapter for a library with NumPy's API. Subclasses override what differs."""

    module = "numpy"
    device: Any = "cpu"
    batch_seconds = BATCH_SECONDS

    def __init__(self, threads: int | None) -> None:
        self.xp: Any = importlib.import_module(self.module)
        self.version = str(self.xp.__version__)
        self._workers = threads or -1
        if threads is not None:
            self.set_threads(threads)

    def set_threads(self, threads: int) -> None:
        """Apply a thread count, beyond what the process's environment has done."""

    def dtype(self, name: str) -> Any:
        """Return the library's own dtype object."""
        if not hasattr(self.xp, name):
            raise NotImplementedError(f"no {name}")
        return getattr(self.xp, name)

    def load(self, array: NDArray[Any], dtype: str) -> Any:
        """Return a tensor in memory from the library's own allocator."""
        return array.astype(self.dtype(dtype), copy=False)

    def scipy(self) -> Any:
        """Return the module that has SciPy's functions for the library's tensors."""
        try:
            return importlib.import_module("scipy")
        except ModuleNotFoundError:
            raise NotImplementedError("no SciPy") from None

    def load_sparse(self, rows: NDArray[Any], dtype: str) -> Any:
        """Return the matrix of `scatter_rows`, in the library's fastest sparse format."""
        return self.scipy().sparse.csr_array(scatter_rows(self.load(rows, dtype)), (len(rows),) * 2)

    def export(self, result: Any) -> tuple[NDArray[Any], str]:
        """Return a result's values and the name of its dtype."""
        array = np.asarray(result)
        dtype = array.dtype.name
        return (array.astype(np.float32) if dtype == "bfloat16" else array), dtype

    def expression_for(self, case: Case) -> str | None:
        """Return the library's expression for `case`, if it has one."""
        return case.operation.expression_for(self.module)

    def timer(self, case: Case, calls: timeit.Timer) -> Timer:
        """Return the clock for `calls`, which runs the statement of `case`."""
        return calls

    def release(self) -> None:
        """Free any memory that the library cached for the last case."""

    def transforms(self) -> Any:
        """Return an object with whichever of `grad`, `vmap` and `scan` the library can do."""
        return SimpleNamespace(scan=partial(programs.scan_in_python, self.xp))

    def compiles(self, case: Case) -> bool:
        """Return whether the library runs `case` under its `jit`."""
        return False

    def compile(self, expression: str, inputs: list[str], scope: dict[str, Any]) -> str:
        """Return the statement that runs `expression` under `jit`, adding to `scope` for it."""
        raise NotImplementedError("no compiler")

    def warm_up_compiler(self) -> None:
        """Compile a trivial function, so that no case pays for loading the compiler."""
        scope = {"a": self.load(np.ones(100), "float32")}
        eval(self.compile("a * a + a", ["a"], scope), scope)

    def bind(self, case: Case) -> tuple[str, dict[str, Any]]:
        """Return the statement that runs `case`, and the names that it uses."""
        expression = self.expression_for(case)
        if expression is None:
            raise NotImplementedError("no such operation")
        scope = {"xp": self.xp, "dtype": self.dtype(case.dtype), "device": self.device}
        inputs = {name: self._shape(array, case) for name, array in make_inputs(case).items()}
        if case.operation.form == "sparse":
            inputs["a"] = self.load_sparse(make_inputs(case)["a"], case.input_dtype)
        scope.update(inputs)
        if "scipy." in expression:
            scope.update(scipy=self.scipy(), workers=self._workers)
        if case.group.compiled:
            scope.update(_PROGRAMS, t=self.transforms())
        if self.compiles(case):
            return self.compile(expression, list(inputs), scope), scope
        return expression, scope

    def _shape(self, array: NDArray[Any], case: Case) -> Any:
        match case.operation.form:
            case "list":
                return array.tolist()
            case "list of arrays":
                return list(array)
            case "array":
                return array
            case _:
                return self.load(array, case.input_dtype)


class Reference(Library):
    """NumPy in double precision, which decides who is right when results differ."""

    def dtype(self, name: str) -> Any:
        if name in dtypes.INEXACT:
            return np.complex128 if name in dtypes.COMPLEX else np.float64
        return super().dtype(name)

    def expression_for(self, case: Case) -> str | None:
        return case.operation.overrides.get(REFERENCE) or super().expression_for(case)


class _TensorLibrary(Library):
    """The API that tensorx and PyTorch share."""

    def set_threads(self, threads: int) -> None:
        self.xp.set_num_threads(threads)

    def load(self, array: NDArray[Any], dtype: str) -> Any:
        return self.xp.tensor(array, dtype=self.dtype(dtype), device=self.device)


class Tensorx(_TensorLibrary):
    module = "tensorx"

    def export(self, result: Any) -> tuple[NDArray[Any], str]:
        if result.dtype.name == "bfloat16":
            return np.asarray(result.astype(self.xp.float32)), "bfloat16"
        return super().export(result)

    def transforms(self) -> Any:
        return self.xp

    def load_sparse(self, rows: NDArray[Any], dtype: str) -> Any:
        values, columns, starts = scatter_rows(rows)
        indices = np.stack([np.repeat(np.arange(len(rows)), np.diff(starts)), columns])
        return self.xp.SparseTensor(indices, values, (len(rows),) * 2)

    def compiles(self, case: Case) -> bool:
        return case.group.compiled

    def compile(self, expression: str, inputs: list[str], scope: dict[str, Any]) -> str:
        return _jitted_call(self.xp.jit, expression, inputs, scope)

    # The imports below are local because a peer's process must not load the tensorx core.

    def describe(self) -> dict[str, object]:
        """Return the machine and the build."""
        from tensorx._config import describe

        return describe()

    def peak_flops(self, dtype: str) -> float:
        """Return the most FLOP/s that this process's threads can do."""
        from tensorx._backends.cpu.backend import peak_flops

        return float(peak_flops(dtype))

    def peak_bandwidth(self, nbytes: int) -> float:
        """Return the most bytes/s that they can move in a working set of `nbytes`."""
        from tensorx._backends.cpu.backend import peak_bandwidth

        return float(peak_bandwidth(nbytes))


class Torch(_TensorLibrary):
    module = "torch"

    def export(self, result: Any) -> tuple[NDArray[Any], str]:
        if result.dtype == self.xp.bfloat16:
            return result.float().numpy(), "bfloat16"
        return super().export(result.numpy())

    def load_sparse(self, rows: NDArray[Any], dtype: str) -> Any:
        values, columns, starts = map(self.xp.tensor, scatter_rows(rows))
        shape = (len(rows),) * 2
        with warnings.catch_warnings(action="ignore"):  # that the format is in beta
            return self.xp.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)

    def transforms(self) -> Any:
        func = self.xp.func
        return SimpleNamespace(grad=func.grad, vmap=func.vmap, scan=super().transforms().scan)


class Jax(Library):
    module = "jax"

    def __init__(self, threads: int | None) -> None:
        super().__init__(threads)
        self._jax = self.xp
        self._jax.config.update("jax_enable_x64", True)
        self.xp = self._jax.numpy

    def load(self, array: NDArray[Any], dtype: str) -> Any:
        return self.xp.array(array, self.dtype(dtype)).block_until_ready()

    def scipy(self) -> Any:
        return importlib.import_module("jax.scipy")

    def transforms(self) -> Any:
        return SimpleNamespace(grad=self._jax.grad, vmap=self._jax.vmap, scan=self._jax.lax.scan)

    def compiles(self, case: Case) -> bool:
        return True

    def compile(self, expression: str, inputs: list[str], scope: dict[str, Any]) -> str:
        return _jitted_call(self._jax.jit, expression, inputs, scope) + ".block_until_ready()"


def _jitted_call(jit: Any, expression: str, inputs: list[str], scope: dict[str, Any]) -> str:
    arguments = ", ".join(inputs)
    scope["jitted"] = jit(eval(f"lambda {arguments}: {expression}", scope))
    return f"jitted({arguments})"


LIBRARIES: dict[str, type[Library]] = {
    SUBJECT: Tensorx,
    "numpy": Library,
    "torch": Torch,
    "jax": Jax,
    REFERENCE: Reference,
}
