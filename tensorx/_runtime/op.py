"""Declares a public function: its rule for names, its methods, and where users find it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar, cast

from .._core import Op, Tensor
from .hints.calls import explain
from .names.call import Call, NameRule
from .spec import with_defaults

_F = TypeVar("_F", bound=Callable[..., Any])
_Result: TypeAlias = Literal["computed", "tensor", "new"]


def _with_names(rule: NameRule, public: Op, arguments: tuple[Any, ...], options: Any) -> Any:
    return rule(Call(public, arguments, options))


def _in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(self: Tensor, /, *arguments: Any, **options: Any) -> Tensor:
        return function(self, *arguments, **options, out=self)

    method.__name__ = method.__qualname__ = f"{function.__name__}_"
    method.__doc__ = f"Apply `{function.__name__}` in place, and return this tensor."
    vars(method)["applies"] = function
    return method


def op(
    names: NameRule | None = None,
    *,
    method: bool | str = False,
    module: str | None = "",
    result: _Result = "computed",
    lists: bool = False,
) -> Callable[[_F], _F]:
    """Return a decorator that makes a function public.

    `names` says how named axes follow it. With None the function sees all arguments as they are.
    `method` makes it a method of Tensor too, under its own name or under those that a string lists,
    where one with a trailing underscore is its in-place form. `module` is the public module below
    `tensorx` that exports it, or None for none. `lists` says that tensors may come in a list.

    A "computed" 0-d `result` is a scalar, and a "tensor" is not. A "new" one also follows the
    defaults of `layout=` and `requires_grad=`.
    """
    with_names = None if names is None else partial(_with_names, names)
    creator = with_defaults if result == "new" else None
    computes = result == "computed" and names is not None

    def public(function: Callable[..., Any], path: str) -> Op:
        return Op(function, path, with_names, creator, explain, lists, computes)

    def declare(function: _F) -> _F:
        name = function.__name__
        methods = method.split() if isinstance(method, str) else [name] * method
        if module is None:
            declared = public(function, f"tensorx:Tensor.{methods[0]}")
        else:
            declared = public(function, f"tensorx{module and '.'}{module}:{name}")
        for each in methods:
            writes = each[-1] == "_" != name[-1]
            form = public(_in_place(function), f"tensorx:Tensor.{each}") if writes else declared
            setattr(Tensor, each, form)
        return cast(_F, declared)

    return declare


def method(
    names: NameRule | None = None, *, result: _Result = "computed", lists: bool = False
) -> Callable[[_F], _F]:
    """Return `op`, for a function that is only a method of Tensor."""
    return op(names, method=True, module=None, result=result, lists=lists)


def plain_method(function: _F, name: str | None = None) -> _F:
    """Give Tensor a method that sees its arguments as they are."""
    setattr(Tensor, name or function.__name__, function)
    return function


def attribute(getter: _F) -> _F:
    setattr(Tensor, getter.__name__, property(getter))
    return getter
