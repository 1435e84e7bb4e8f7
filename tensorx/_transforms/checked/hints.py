"""Evaluates string annotations, such as those under `from __future__ import annotations`."""

from __future__ import annotations

import ast
import inspect
import types
import typing
from typing import Annotated, Any


def _enclosing(function: Any, frame: types.FrameType | None, text: str) -> dict[str, Any]:
    """Return the variables of the enclosing functions and classes that the text may mention."""
    found: dict[str, Any] = {}
    path = getattr(function, "__qualname__", "")
    while frame is not None:
        if path.startswith(f"{frame.f_code.co_qualname}."):
            found = {key: value for key, value in frame.f_locals.items() if key in text} | found
        frame = frame.f_back
    return found


class AnnotationScope:
    """The global and enclosing variables that a function's annotations can refer to."""

    def __init__(self, function: Any, frame: types.FrameType, annotations: list[Any]) -> None:
        inner = inspect.unwrap(function)
        self.name = getattr(function, "__name__", "checked")
        self.namespace = getattr(inner, "__globals__", frame.f_globals)
        self.enclosing = _enclosing(inner, frame, repr(annotations))

    def evaluate(self, node: Any, needed: bool = False) -> Any:
        """Evaluate an annotation's syntax tree.

        An undefined name, such as one imported under TYPE_CHECKING, becomes Any. Errors propagate
        from any part that could be a spec, so that no check is silently lost.
        """
        try:
            code = compile(ast.Expression(node), f"<annotation of {self.name}>", "eval")
            return eval(code, self.namespace, self.enclosing)
        except (NameError, AttributeError, TypeError):
            if needed or isinstance(node, ast.Call):
                raise
        if isinstance(node, ast.BinOp):
            return typing.Union[self.evaluate(node.left), self.evaluate(node.right)]  # noqa: UP007
        if not isinstance(node, ast.Subscript):
            return Any
        annotated = ast.unparse(node.value).endswith("Annotated")
        first, *rest = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        parts = (self.evaluate(first), *(self.evaluate(each, annotated) for each in rest))
        try:
            generic: Any = Annotated if annotated else self.evaluate(node.value)
            return generic[parts if rest else parts[0]]
        except TypeError:
            return Any

    def resolve(self, hint: Any) -> Any:
        """Evaluate a string annotation or a `type` alias. Other hints are returned unchanged."""
        if type(hint).__name__ == "TypeAliasType":
            return hint.__value__
        text = hint.__forward_arg__ if isinstance(hint, typing.ForwardRef) else hint
        if not isinstance(text, str):
            return hint
        try:
            return self.evaluate(ast.parse(text.strip(), mode="eval").body)
        except SyntaxError:
            return Any
