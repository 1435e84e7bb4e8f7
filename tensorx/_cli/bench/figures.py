"""Making and saving figures. matplotlib is optional, so it is imported only on use."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from tensorx._cli.errors import CommandError, one_line
from tensorx._cli.files import require_writable, write_atomically
from tensorx._cli.formatting import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Told apart by shape as well as by colour.
COLOURS = {
    "tensorx": "#222222",
    "numpy": "#0072b2",
    "torch": "#d55e00",
    "jax": "#009e73",
    "cupy": "#0072b2",  # never beside NumPy
}
MARKERS = {"tensorx": "D", "numpy": "o", "torch": "s", "jax": "^", "cupy": "o"}

_FORMATS = (".png", ".svg", ".pdf")
_DOTS_PER_INCH = 120
_MAX_PIXELS = 30_000  # on a side, which image viewers still open


def require_plottable(path: Path, force: bool) -> None:
    """Raise if `save` would fail, or if the file exists and `force` is false."""
    if path.suffix.lower() not in _FORMATS:
        raise CommandError(f"cannot draw {path}: the name must end in one of {', '.join(_FORMATS)}")
    require_writable(path, force)
    try:
        import matplotlib.figure  # noqa: F401
    except Exception as error:  # a broken installation can raise anything
        raise CommandError(
            f"plots need matplotlib, the `plot` extra: pip install matplotlib ({one_line(error)})"
        ) from error


def new_figure(width: float, height: float, title: str) -> Figure:
    """Return an empty figure, with its size in inches."""
    import matplotlib
    from matplotlib.figure import Figure

    # A user's matplotlibrc could send our labels through TeX.
    matplotlib.rcParams.update({"text.usetex": False, "text.parse_math": True})
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle("\n".join(map(literal, title.split("\n"))), fontsize=11)
    return figure


def literal(text: object) -> str:
    """Return a label that matplotlib shows as it is written."""
    return printable(text).replace("$", r"\$")


def save(figure: Figure, path: Path) -> None:
    """Write the figure in the format that the suffix names."""
    buffer = io.BytesIO()
    dpi = min(_DOTS_PER_INCH, _MAX_PIXELS / max(figure.get_size_inches()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # drawn as a box, which will do
        figure.savefig(buffer, format=path.suffix[1:].lower(), dpi=dpi)
    write_atomically(path, buffer.getvalue())
