"""SGD and AdamW, with PyTorch's formulas. Each is one pass over a parameter."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import Kernel
from .._ops.row_kernels import ROW_RECORDS
from .._runtime.symbol import lifted
from ._optimizer import Optimizer, Parameters, flat_rows

if TYPE_CHECKING:
    from .._core import Tensor

_SGD = Kernel(
    "sgd",
    outputs=("parameter", "master", "velocity"),
    inputs=("grad",),
    records=ROW_RECORDS,
    integers=("nesterov",),
    reals=("lr", "sign", "weight_decay", "momentum", "one_minus_dampening"),
)
_ADAMW = Kernel(
    "adamw",
    outputs=("parameter", "master", "exp_avg", "exp_avg_sq", "max_exp_avg_sq"),
    inputs=("grad",),
    records=ROW_RECORDS,
    reals=(
        *("step_size", "sign", "decay_factor", "one_minus_beta1", "beta2", "one_minus_beta2"),
        *("correction", "eps"),
    ),
)


class SGD(Optimizer):
    """Stochastic gradient descent with optional momentum, over an iterable or tree of tensors."""

    __module__ = "tensorx.optim"
    _SETTINGS = ("lr", "momentum", "dampening", "weight_decay", "nesterov", "maximize")
    _BUFFERS = ("momentum",)

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        self.lr, self.momentum, self.dampening = lr, momentum, dampening
        self.weight_decay = weight_decay
        self.nesterov, self.maximize = bool(nesterov), bool(maximize)
        super().__init__(params)

    def _check_settings(self) -> None:
        for what in ("lr", "momentum", "dampening", "weight_decay"):
            self._check(what, getattr(self, what))
        if self.nesterov and (not self.momentum or self.dampening):
            raise ValueError("SGD: nesterov needs momentum, and no dampening")

    def _update(self, key: str, x: Tensor, gradient: Tensor, step: int) -> None:
        one_minus_dampening = 1 - float(self.dampening) if f"momentum/{key}" in self._buffers else 1
        velocity = flat_rows(self._buffer(key, "momentum", x)) if self.momentum else None
        parameter, master, shape = self._rows(key, x)
        _SGD.launch(
            self._name,
            parameter.dtype,
            parameter=parameter,
            master=master,
            velocity=velocity,
            grad=flat_rows(gradient),
            shape=shape,
            nesterov=bool(self.nesterov),
            lr=self.lr,
            sign=-1 if self.maximize else 1,
            weight_decay=self.weight_decay,
            momentum=self.momentum,
            one_minus_dampening=one_minus_dampening,
        )


class AdamW(Optimizer):
    """Adam with decoupled weight decay, over an iterable or tree of parameters."""

    __module__ = "tensorx.optim"
    _SETTINGS = ("lr", "betas", "eps", "weight_decay", "amsgrad", "maximize")
    _BUFFERS = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        self.lr, self.betas, self.eps, self.weight_decay = lr, betas, eps, weight_decay
        self.amsgrad, self.maximize = bool(amsgrad), bool(maximize)
        super().__init__(params)

    def _check_settings(self) -> None:
        for what in ("lr", "eps", "weight_decay"):
            self._check(what, getattr(self, what))
        if not isinstance(self.betas, tuple | list) or len(self.betas) != 2:
            raise ValueError(f"AdamW: betas must be a pair, not {self.betas!r}")
        for beta in self.betas:
            self._check("a beta", beta, 1)

    def _always_has(self, buffer: str) -> bool:
        return buffer != "max_exp_avg_sq"

    def _update(self, key: str, x: Tensor, gradient: Tensor, step: int) -> None:
        lr, (beta1, beta2) = lifted(float, self.lr), map(float, self.betas)
        exp_avg, exp_avg_sq, max_exp_avg_sq = (
            flat_rows(self._buffer(key, what, x))
            if self.amsgrad or self._always_has(what)
            else None
            for what in self._BUFFERS
        )
        parameter, master, shape = self._rows(key, x)
        _ADAMW.launch(
            self._name,
            parameter.dtype,
            parameter=parameter,
            master=master,
            exp_avg=exp_avg,
            exp_avg_sq=exp_avg_sq,
            max_exp_avg_sq=max_exp_avg_sq,
            grad=flat_rows(gradient),
            shape=shape,
            step_size=lr / (1 - beta1**step),
            sign=-1 if self.maximize else 1,
            decay_factor=1 - lr * float(self.weight_decay),
            one_minus_beta1=1 - beta1,
            beta2=beta2,
            one_minus_beta2=1 - beta2,
            correction=1 / lifted(math.sqrt, 1 - beta2**step),
            eps=self.eps,
        )
