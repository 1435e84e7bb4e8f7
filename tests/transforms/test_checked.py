"""@tx.checked. The annotations here are text, unless a test sets them itself."""

from __future__ import annotations

import asyncio
import functools
import inspect
import pickle
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Annotated, Any, Literal, Optional, Union

import pytest

import tensorx as tx
from tensorx import Tensor, TensorSpec

if TYPE_CHECKING:
    import numpy.typing as npt

    from tensorx import Tensor as Unimported

N = TensorSpec({"n": None})
Vector = Annotated[Tensor, N]
Matrix = Annotated[Tensor, TensorSpec({"m": None, "n": None})]
Tree = Union[Vector, list["Tree"]]  # noqa: UP007
TWO, THREE = tx.ones(2), tx.ones(3)


@tx.checked
def product(w: Matrix, x: Vector, note: str = "") -> Annotated[Tensor, TensorSpec({"m": None})]:
    """Multiply."""
    return w @ x if not note else x


def test_sizes_are_tied_by_name():
    w = tx.ones((2, 3))
    assert product(w, THREE).tolist() == product(x=THREE, w=w).tolist() == [3, 3]
    assert product(w.T, TWO).shape == (3,)
    for call in (lambda: product(w, TWO), lambda: product(x=TWO, w=w)):
        with pytest.raises(
            ValueError, match=r"^product: 'n' is 3 in argument w, but 2 in argument x"
        ):
            call()
    with pytest.raises(ValueError, match=r"^product: 'm' is 2 in argument w, but 3 in the result"):
        product(w, THREE, "wrong")


def test_errors_name_the_argument():
    with pytest.raises(ValueError, match="product: argument w: expected 2 dimensions, found 1"):
        product(TWO, TWO)
    with pytest.raises(ValueError, match="argument x: expected axis 0 to be named 'n', found 'k'"):
        product(tx.eye(2), TWO.with_names("k"))
    with pytest.raises(TypeError, match="product: argument x: expected a tensor, not list"):
        product(tx.eye(2), [1, 2])
    with pytest.raises(TypeError, match=r"product\(\) missing 1 required"):
        product(tx.eye(2))


def test_it_looks_like_the_function():
    assert (product.__name__, product.__doc__) == ("product", "Multiply.")
    assert list(inspect.signature(product).parameters) == ["w", "x", "note"]
    assert pickle.loads(pickle.dumps(product)) is product


def test_every_kind_of_parameter():
    calls = []

    @tx.checked
    def f(a: Vector, /, b: Vector = TWO, *rest: Vector, c: Vector = None, **more: Vector):
        calls.append(a)

    f(TWO), f(THREE, THREE, THREE, c=THREE, a=THREE), f(TWO, c=None)
    for arguments, options, where in [
        ((THREE,), {}, "b"),
        ((THREE,), {"b": TWO}, "b"),
        ((THREE, THREE, THREE, TWO), {}, r"rest\[1\]"),
        ((THREE, THREE), {"c": TWO}, "c"),
        ((THREE, THREE), {"a": TWO}, "a"),
    ]:
        with pytest.raises(ValueError, match=f"3 in argument a, but 2 in argument {where}$"):
            f(*arguments, **options)
    assert len(calls) == 3


def test_methods_and_local_aliases():
    Pair = Annotated[Tensor, TensorSpec(2)]

    class Layer:
        Same = Pair

        @tx.checked
        def method(self, x: Pair) -> Layer: ...

        @classmethod
        @tx.checked
        def below(cls, x: Same): ...

        @tx.checked
        @classmethod
        def above(cls, x: Pair): ...

        @tx.checked
        @staticmethod
        def static(x: Pair): ...

        @tx.checked
        @tx.no_grad()
        def wrapped(self, x: Pair): ...

    for name in ("method", "below", "above", "static", "wrapped"):
        assert getattr(Layer(), name)(TWO) is None
        with pytest.raises(ValueError, match=f"{name}: argument x: expected axis 0 to be 2"):
            getattr(Layer(), name)(THREE)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("text", "fitting", "too_long", "of_another_type"),
    [
        ("Vector", [TWO], THREE, None),
        ("'Vector'", [TWO], THREE, None),
        ("Annotated[Vector, 'a note', TensorSpec(dtype='float32')]", [TWO], THREE, 1),
        ("Optional[Vector]", [TWO, None], THREE, 1),
        ("Optional['Vector']", [TWO, None], THREE, 1),
        ("Annotated[Tensor | None, N]", [TWO, None], THREE, 1),
        ("Annotated[Optional[Vector], 'a note']", [TWO, None], THREE, 1),
        ("Annotated[Tensor | float, N]", [TWO, 1.5, 1], THREE, None),
        ("Vector | float", [TWO, 1.5, 1], THREE, "text"),
        ("Vector | Matrix", [TWO, tx.ones((5, 2))], tx.ones((2, 3)), None),
        ("tuple[Vector, int]", [(TWO, 1)], (THREE, 1), (TWO,)),
        ("tuple[Vector, Vector] | None", [(TWO, TWO), None], (TWO, THREE), TWO),
        ("tuple[Vector, ...]", [(), (TWO, TWO)], (TWO, THREE), tx.ones((2, 2))),
        ("Sequence[Vector | None]", [[TWO, None]], [None, THREE], None),
        ("list[Vector] | Vector", [[TWO], TWO], THREE, 1),
        ("Mapping[str, list[Vector]]", [{"k": [TWO]}], {"k": [THREE]}, [TWO]),
        ("Tree", [TWO, [TWO]], THREE, 1),
    ],
)
def test_annotations(as_text, text, fitting, too_long, of_another_type):
    def taking(first: Vector, x): ...

    def giving(first: Vector, x):
        return x

    taking.__annotations__["x"] = giving.__annotations__["return"] = text if as_text else eval(text)
    for f in map(tx.checked, (taking, giving)):
        for value in fitting:
            f(TWO, value)
        with pytest.raises(ValueError):
            f(TWO, too_long)
        with pytest.raises(TypeError, match=f.__name__):
            f(TWO, of_another_type)


def test_annotations_without_a_spec_are_left_alone():
    @tx.checked
    def f(
        a: npt.NDArray[Any],
        b: Callable[[Vector], Vector],
        c: Literal["Vector"],
        d: Optional[Sequence[Mapping[str, int]]],  # noqa: UP045
        e,
    ) -> int:
        return "text"

    f.__wrapped__.__annotations__["e"] = "any words"
    assert tx.checked(f.__wrapped__)(1, 2, 3, 4, 5) == f(1, 2, 3, 4, 5) == "text"


def test_specs_beside_types_that_only_a_type_checker_has():
    @tx.checked
    def f(a: Annotated[Unimported, N], b: tuple[Vector, npt.ArrayLike], c: Vector | npt.ArrayLike):
        return True

    assert f(TWO, (TWO, 0), TWO)
    assert f(TWO, (TWO, 0), [1, 2, 3])
    for arguments in [(TWO, (THREE, 0), TWO), (TWO, (TWO, 0), THREE)]:
        with pytest.raises(ValueError, match="'n' is 2 in argument a, but 3"):
            f(*arguments)


def test_a_spec_that_does_not_exist_is_an_error():
    @tx.checked
    def f(x: Annotated[Tensor, TensorSpec(MISSING)]): ...  # noqa: F821

    with pytest.raises(NameError, match="MISSING"):
        f(TWO)


@tx.checked
def early(x: Later): ...


Later = Annotated[Tensor, TensorSpec(2)]


def test_an_alias_may_follow_the_function():
    with pytest.raises(ValueError, match="to be 2, found 3"):
        early(THREE)


def test_other_callables():
    @tx.checked
    async def later(x: Vector, y) -> Vector:
        return y

    def pair(x: Vector, y: Vector): ...

    assert asyncio.run(later(TWO, TWO)) is TWO
    with pytest.raises(ValueError, match="3 in the result"):
        asyncio.run(later(TWO, THREE))
    with pytest.raises(ValueError, match="3 in argument y"):
        tx.checked(functools.partial(pair, y=THREE))(TWO)
    for value in (3, Tensor):
        with pytest.raises(TypeError, match="checked: expected a function"):
            tx.checked(value)


def test_calls_share_no_sizes():
    all_inside = threading.Barrier(4, timeout=60)

    @tx.checked
    def shortened(x: Vector, waits: bool) -> Vector:
        if waits:
            all_inside.wait()
            shortened(x[1:], False)
        return x

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: len(shortened(tx.ones(n), True)), range(4))) == [0, 1, 2, 3]
