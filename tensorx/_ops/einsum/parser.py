"""Reads a spec: in OCANNL's notation if it has `=>`, and otherwise in NumPy's."""

from __future__ import annotations

import functools
import re
from collections import Counter

from .syntax import (
    Axis,
    Fixed,
    Label,
    Row,
    RowVariable,
    Shape,
    Spec,
    SpecError,
    Strided,
    Window,
    spec_error,
)

MAX_SPEC_LENGTH = 4096  # characters
_LETTERS = re.compile(r"\.\.\.|\.\.\s*[^\W\d]\w*\s*\.\.|=>|->|\S")
_WORDS = re.compile(r"\.\.\.|\.\.\s*[^\W\d]\w*\s*\.\.|=>|->|[0-9]+|[^\W\d]\w*|\S")
_ROW_ENDS = ("|", "->", ";", "=>", "")


class _Tokens:
    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        self.text = text
        found = [(match[0], match.start()) for match in pattern.finditer(text)]
        self._left = [("", len(text)), *reversed(found)]

    @property
    def next(self) -> str:
        return self._left[-1][0]

    @property
    def at(self) -> int:
        return self._left[-1][1]

    def take(self) -> str:
        return self._left.pop()[0]

    def skip(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def unexpected(self, wanted: str) -> SpecError:
        found = repr(self.next) if self.next else "the end"
        return spec_error(self.text, self.at, f"expected {wanted}, not {found}")


def _is_number(token: str) -> bool:
    return token.isascii() and token.isdigit()


class _Ocannl(_Tokens):
    def __init__(self, text: str) -> None:
        self.in_words = bool(re.search(r"[,*+<]|=(?!>)", text))
        super().__init__(text, _WORDS if self.in_words else _LETTERS)

    def spec(self) -> Spec:
        operands = [self.shape()]
        while self.skip(";"):
            operands.append(self.shape())
        if not self.skip("=>"):
            raise self.unexpected("';' or '=>'")
        result = self.shape()
        if self.next:
            raise self.unexpected("the end")
        return Spec(self.text, tuple(operands), result, False)

    def shape(self) -> Shape:
        batch: Row = ()
        inputs: Row = ()
        row = self.row()
        if self.skip("|"):
            batch, row = row, self.row()
        if self.skip("->"):
            inputs, row = row, self.row()
        return Shape(*map(_with_own_ellipsis, (batch, row, inputs), Shape._fields))

    def row(self) -> Row:
        items: list[Axis | RowVariable] = []
        while self.next not in _ROW_ENDS:
            if self.in_words and items and not self.skip(","):
                beside_variable = isinstance(items[-1], RowVariable) or self.next.startswith("..")
                if not beside_variable:
                    raise self.unexpected("a comma between axes")
            at = self.at
            if not self.next.startswith(".."):
                items.append(self.axis())
            elif any(isinstance(item, RowVariable) for item in items):
                raise spec_error(self.text, at, "a row takes one row variable at most")
            else:
                items.append(RowVariable("".join(self.take().split()), at))
        return tuple(items)

    def number(self) -> int:
        if not _is_number(self.next) or len(self.next) > 18:
            raise self.unexpected("an integer of at most 18 digits")
        return int(self.take())

    def name(self) -> str:
        if not self.next.isidentifier():
            raise self.unexpected("an axis")
        at, name = self.at, self.take()
        return f"_ at {at}" if name == "_" else name

    def factor(self, number: int, at: int) -> int:
        if number == 0:
            raise spec_error(self.text, at, "a stride or a dilation must be 1 or more")
        return number

    def axis(self) -> Axis:
        at, stride, scaled = self.at, 1, _is_number(self.next)
        if scaled:
            number = self.number()
            if not self.skip("*"):
                return Fixed(number, at)
            stride = self.factor(number, at)
        name = self.name()
        mode = self.take() if self.next in ("<", "=") else ""
        if not self.skip("+"):
            if mode:
                raise self.unexpected(f"'+' after {mode!r}")
            return Strided(name, stride, 0, at) if scaled else Label(name, at)
        dilation, second = 1, self.at
        if _is_number(self.next):
            number = self.number()
            if self.skip("*"):
                dilation = self.factor(number, second)
            elif mode:
                raise self.unexpected("'*' and the window's axis")
            elif number >= stride:
                raise spec_error(
                    self.text, second, f"the offset must be below the stride, {stride}"
                )
            else:
                return Strided(name, stride, number, at)
        return Window(name, stride, self.name(), dilation, mode == "=", at)


def _with_own_ellipsis(row: Row, kind: str) -> Row:
    return tuple(RowVariable(f"...{kind}", item.at) if item[0] == "..." else item for item in row)


def _subscripts(tokens: _Tokens) -> list[Label | RowVariable]:
    items: list[Label | RowVariable] = []
    while tokens.next not in (",", "->", ""):
        at = tokens.at
        if tokens.next.isalpha():
            items.append(Label(tokens.take(), at))
        elif not tokens.skip("..."):
            raise tokens.unexpected("a letter or '...'")
        elif any(isinstance(item, RowVariable) for item in items):
            raise spec_error(tokens.text, at, "an operand takes one '...' at most")
        else:
            items.append(RowVariable("...", at))
    return items


def _numpy(text: str) -> Spec:
    tokens = _Tokens(text, _LETTERS)
    operands = [_subscripts(tokens)]
    while tokens.skip(","):
        operands.append(_subscripts(tokens))
    given = [item for operand in operands for item in operand]
    counts = Counter(item.name for item in given)
    result: list[Label | RowVariable] = [RowVariable("...", len(text))]
    if tokens.skip("->"):
        result = _subscripts(tokens)
    else:
        result += sorted(i for i in given if isinstance(i, Label) and counts[i.name] == 1)
    if tokens.next:
        raise tokens.unexpected("the end")
    seen = set()
    for name, at in result:
        if name in seen or (name not in counts and name != "..."):
            problem = "is repeated in the result" if name in seen else "is in no operand"
            raise spec_error(
                text, at, f"{name!r} {problem}, which only the notation with '=>' allows"
            )
        seen.add(name)
    *shapes, last = (Shape((), tuple(items), ()) for items in (*operands, result))
    return Spec(text, tuple(shapes), last, True)


@functools.lru_cache(256)
def parse(text: str) -> Spec:
    if len(text) > MAX_SPEC_LENGTH:
        raise SpecError(f"a spec has at most {MAX_SPEC_LENGTH} characters, not {len(text)}")
    return _Ocannl(text).spec() if "=>" in text else _numpy(text)
