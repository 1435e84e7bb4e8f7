"""The libraries on a CUDA device."""

import importlib
import timeit
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorx._cli.bench.case import Case
from tensorx._cli.bench.gpu import BATCH_SECONDS, CupyGpu, EventTimer, Gpu, HostTimer, TorchGpu
from tensorx._cli.bench.libraries import SUBJECT, Library, Tensorx, Torch
from tensorx._cli.bench.timing import Timer


class CudaLibrary(Library):
    """A library whose calls return before their work is done."""

    batch_seconds = BATCH_SECONDS
    gpu: Gpu

    def expression_for(self, case: Case) -> str | None:
        return case.operation.cuda_overrides.get(self.module) or super().expression_for(case)

    def timer(self, case: Case, calls: timeit.Timer) -> Timer:
        return (EventTimer if case.group.hardware_bound else HostTimer)(calls, self.gpu)

    def release(self) -> None:
        self.gpu.release()


class CudaTensorx(CudaLibrary, Tensorx):
    gpu: CupyGpu

    def open(self, index: int) -> None:
        self.gpu = CupyGpu(index)
        self.device = self.xp.empty(0, device=f"cuda:{index}").device

    def describe(self) -> dict[str, object]:
        return super().describe() | self.gpu.describe()

    def peak_flops(self, dtype: str) -> float:
        return self.gpu.peak_flops(dtype)

    def peak_bandwidth(self, nbytes: int) -> float:
        return self.gpu.peak_bandwidth(nbytes)

    def export(self, result: Any) -> tuple[NDArray[Any], str]:
        return super().export(result.to("cpu"))


class CudaTorch(CudaLibrary, Torch):
    def open(self, index: int) -> None:
        self.gpu = TorchGpu(index)
        # Named in each call, because a default device makes every PyTorch call slower.
        self.device = self.xp.device("cuda", index)
        self.xp.set_float32_matmul_precision("highest")

    def export(self, result: Any) -> tuple[NDArray[Any], str]:
        return super().export(result.cpu())


class Cupy(CudaLibrary):
    module = "cupy"

    def open(self, index: int) -> None:
        self.gpu = CupyGpu(index)

    def dtype(self, name: str) -> Any:
        if name != "bfloat16":
            return np.dtype(name)
        try:
            return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
        except ModuleNotFoundError:
            raise NotImplementedError("no bfloat16 without ml_dtypes") from None

    def load(self, array: NDArray[Any], dtype: str) -> Any:
        return self.xp.asarray(super().load(array, dtype))

    def export(self, result: Any) -> tuple[NDArray[Any], str]:
        return super().export(self.xp.asnumpy(result))


CUDA_LIBRARIES: dict[str, type[CudaTensorx | CudaTorch | Cupy]] = {
    SUBJECT: CudaTensorx,
    "cupy": Cupy,
    "torch": CudaTorch,
}
