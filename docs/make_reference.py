"""Writes docs/reference/ from the signatures and docstrings: python docs/make_reference.py"""

from __future__ import annotations

import ast
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import MemberDescriptorType, ModuleType
from typing import Any

import tensorx as tx

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- Written by docs/make_reference.py. Edit the docstrings instead. -->"
# The pages for the names in `tx`: each one's title, and the modules that define its names.
TOPICS = {
    "tensor": ("The Tensor class", "_tensor"),
    "creation": ("Creation", "creation ranges _core _io.exchange"),
    "elementwise": (
        "Elementwise functions",
        "arithmetic bitwise closeness comparison complexes exponential rounding trigonometric",
    ),
    "reductions": (
        "Reductions",
        "cumulative logsumexp moments nan_reductions norms reductions softmax",
    ),
    "arranging": ("Shapes and arranging", "concat padding rearranging shapes triangles"),
    "indexing": ("Indexing and sorting", "gathering scattering searching sorting unique"),
    "products": ("Products and contractions", "products einsum"),
    "statistics": ("Statistics", "statistics"),
    "signals": ("Short-time Fourier transforms", "fourier"),
    "gradients": ("Transforms and compilation", "_transforms _compile _runtime.recording"),
    "draws": ("Generators and the default stream", "random"),
    "specs": ("Specs and sparse tensors", "_transforms.checked sparse _runtime.spec"),
    "dtypes": ("Dtypes and constants", "defaults dtypes inspection"),
    "resources": ("Files, threads and memory", "_config _backends _io _runtime.scope"),
}
# Values have no docstrings of their own.
VALUES = {
    "tx.e": "Euler's number, as a Python float.",
    "tx.pi": "π, as a Python float.",
    "tx.inf": "Infinity, as a Python float.",
    "tx.nan": "Not a number, as a Python float.",
    "tx.newaxis": "`None`, which as an index adds an axis of size 1.",
    "tx.strided": "The layout of a `Tensor`, for `layout=`.",
    "tx.sparse": "The layout of a `SparseTensor`, for `layout=`.",
    "tx.__version__": "The version of tensorx, as text.",
    "tx.__array_api_version__": "The latest version of the array API standard that tensorx meets.",
    "tensorx.dsl.differentiable": "The same functions, whose leaves require a gradient by default.",
}
KINDS = {
    "b": "truth values",
    "i": "signed integers",
    "u": "unsigned integers",
    "f": "real floats",
    "c": "complex floats",
}
NATIVE = ("DType", "Device")  # classes written in Cython
MADE_BY_THE_LIBRARY = (*NATIVE, "Tensor", "Context", "Function", "Program", "Term", "LinAlgError")
INTRODUCTION = """\
`import tensorx as tx`. `tensorx.dsl` and `tensorx.dask` each need an import of their own.
`help()` shows the same text, with the types. A method takes its function's arguments after the
first, and one with a trailing underscore works in place. These arguments mean the same everywhere:

| Argument | Takes |
|---|---|
| `x`, `x1`, `x2` | A tensor, a NumPy array, a number or nested lists |
| `axis` | A number, negative from the end, or a [name](../names-and-specs.md) |
| `axis` of a reduction | Also a tuple of those, or `None` for all |
| `keepdims` | Whether reduced axes stay, with size 1 |
| `shape` | A size or a tuple of sizes. Where a tensor is made, also a `TensorSpec` |
| `dtype` | A [dtype](../tensors.md#dtypes), its name or a NumPy dtype |
| `device` | `"cpu"`, `"cuda"` or such as `"cuda:1"` |
| `names` | A name or `None` for each axis |
| `layout` | `tx.strided` or `tx.sparse` |
| `out` | A tensor that receives the result, and is returned |"""


@dataclass(frozen=True, eq=False)
class Entry:
    page: str
    name: str  # as a user writes it, such as "tx.linalg.svd" or "Tensor.shape"
    value: Any
    owner: type | None = None

    @property
    def attribute(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def heading(self) -> str:
        return self.name if self.owner else self.attribute

    @property
    def target(self) -> str:
        return f"{self.page}.md#{self.heading.replace('.', '').lower()}"

    @property
    def description(self) -> str:
        value = self.value
        if is_dtype(value):
            return f"The dtype of {KINDS[value.kind]} in {8 * value.itemsize} bits."
        if callable(value) or inspect.isdatadescriptor(value):
            return inspect.cleandoc(value.__doc__ or "")
        return VALUES.get(self.name, "")

    @property
    def identity(self) -> object:
        """What the spellings of one function have in common."""
        if in_place := re.match(r"Apply `(\w+)` in place", self.description):
            return inspect.unwrap(getattr(self.owner, in_place[1]))
        return inspect.unwrap(self.value) if inspect.isroutine(self.value) else self.name


def is_dtype(value: object) -> bool:
    return isinstance(value, tx.DType)


def modules() -> dict[str, ModuleType]:
    names = [found.name for found in pkgutil.iter_modules(tx.__path__) if found.name[0] != "_"]
    names.remove("numpy")  # whose reference is NumPy's own
    return {name: importlib.import_module(f"tensorx.{name}") for name in names}


def spelled(module: str) -> str:
    return f"tx.{module}" if module in tx.__all__ else f"tensorx.{module}"


def topic_of(name: str, value: Any) -> str:
    if not callable(value):
        return "specs" if name in ("sparse", "strided") else "dtypes"
    if name in (*NATIVE, "Tensor"):
        return "tensor" if name == "Tensor" else "dtypes"
    if isinstance(value, type):  # it says that its module is tensorx, but its methods know better
        value = next(filter(inspect.isfunction, vars(value).values()))
    module = inspect.unwrap(value).__module__.removeprefix("tensorx.").removeprefix("_ops.")
    for depth in (2, 1):
        for page, (_, defining) in TOPICS.items():
            if ".".join(module.split(".")[:depth]) in defining.split():
                return page
    raise LookupError(f"tx.{name} is defined in {module}; add that to TOPICS")


def with_members(entry: Entry) -> Iterator[Entry]:
    yield entry
    if isinstance(entry.value, type) and not issubclass(entry.value, Exception):
        for name in dir(entry.value):
            member = getattr(entry.value, name)
            # A slot cannot have a docstring, so that of its class describes it.
            is_native_slot = entry.heading in NATIVE and not member.__doc__
            if name[0] != "_" and not (isinstance(member, MemberDescriptorType) or is_native_slot):
                yield Entry(entry.page, f"{entry.heading}.{name}", member, entry.value)


def entries() -> Iterator[Entry]:
    """Every public name, those of `tx` first."""
    for name in sorted(tx.__all__):
        value = getattr(tx, name)
        if not isinstance(value, ModuleType):
            yield from with_members(Entry(topic_of(name, value), f"tx.{name}", value))
    for page, module in modules().items():
        for name in sorted(module.__all__):
            yield from with_members(Entry(page, f"{spelled(page)}.{name}", getattr(module, name)))


def native_parameters(method: str) -> str:
    """The methods of the native base have no signature at run time, so this reads their stub."""
    stub = ast.parse(Path(tx.__file__).with_name("_core.pyi").read_text(encoding="utf-8"))
    (found,) = (n for n in ast.walk(stub) if isinstance(n, ast.FunctionDef) and n.name == method)
    for node in ast.walk(found.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^self(, /)?(, )?", "", ast.unparse(found.args))


def usage(entry: Entry) -> str:
    """The call without annotations, whose text differs between versions of Python."""
    if not callable(entry.value):
        return entry.name
    if entry.heading in MADE_BY_THE_LIBRARY:
        return f"class {entry.name}"
    if entry.owner is tx.Tensor and hasattr(entry.value, "__objclass__"):
        return f"{entry.name}({native_parameters(entry.attribute)})"
    parameters = list(inspect.signature(entry.value).parameters.values())
    if entry.owner:
        declared = inspect.getattr_static(entry.owner, entry.attribute)
        parameters = parameters[0 if isinstance(declared, staticmethod | classmethod) else 1 :]
    return f"{entry.name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}"


def as_markdown(text: str) -> str:
    """Escape the stars and underscores outside code, which would turn into emphasis."""
    return re.sub(r"`[^`]*`|(?<= )\*+(?= )|(\*|\b_|_\b)", lambda m: "\\" * bool(m[1]) + m[0], text)


def formatted(text: str) -> str:
    """A docstring's arguments become a list, and its example a block of code."""
    text, _, example = text.partition("\n\nExample:\n")
    text, _, arguments = text.partition("\n\nArgs:\n")
    arguments = re.sub(r"(?m)^(\w[\w, ]*):", r"- `\1`:", re.sub(r"(?m)^    ", "", arguments))
    block = example and f"```pycon\n{textwrap.dedent(example)}\n```"
    return "\n\n".join(filter(None, [as_markdown(text), as_markdown(arguments), block]))


def spellings() -> dict[Entry, list[Entry]]:
    """Each thing under the name where it is described, with its other names."""
    groups = defaultdict(list)
    for entry in entries():
        groups[entry.identity].append(entry)
    found = {}
    for group in groups.values():
        main = min(
            group, key=lambda e: (bool(e.owner), e.attribute != getattr(e.value, "__name__", ""))
        )
        found[main] = [entry for entry in group if entry is not main]
    return found


def section(entry: Entry, others: list[Entry]) -> str:
    parts = [f"## `{entry.heading}`", f"`{usage(entry)}`", formatted(entry.description)]
    if others:
        parts.append(f"Also {', '.join(f'`{other.name}`' for other in others)}.")
    return "\n\n".join(parts)


def links(pairs: Iterable[tuple[str, Entry]]) -> str:
    return ",\n".join(f"[`{text}`]({entry.target})" for text, entry in pairs)


def pages() -> dict[str, str]:
    """The text of each file of the reference."""
    described = spellings()
    titles = {page: title for page, (title, _) in TOPICS.items()}
    titles |= {page: f"`{spelled(page)}`" for page in modules()}
    notes = {page: inspect.getdoc(module) for page, module in modules().items()}
    parts = {"README": ["# Reference", INTRODUCTION]}
    for page, title in titles.items():
        own = sorted((e for e in described if e.page == page), key=lambda e: e.heading)
        elsewhere = {o.heading: e for e in described for o in described[e] if o.page == page}
        parts[page] = [f"# {title}", as_markdown(notes.get(page) or "")]
        parts[page] += [section(entry, described[entry]) for entry in own]
        if elsewhere:
            parts[page] += ["## Under other names", links(sorted(elsewhere.items()))]
        parts["README"] += [f"## [{title}]({page}.md)", links((e.heading, e) for e in own)]
    return {
        f"{page}.md": "\n\n".join([NOTICE, *filter(None, parts[page])]) + "\n" for page in parts
    }


if __name__ == "__main__":
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for path in FOLDER.glob("*.md"):
        path.unlink()
    for name, text in written.items():
        (FOLDER / name).write_text(text, encoding="utf-8")
