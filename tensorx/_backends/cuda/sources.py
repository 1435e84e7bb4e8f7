"""Where the kernels' text is, and the source that makes one kernel of a template."""

import hashlib
import re
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
# A wheel has the kernels inside the package, and a checkout has them beside it.
KERNELS = next(
    (folder for folder in (_PACKAGE / "cuda_src",) if folder.is_dir()), _PACKAGE.parent / "cuda_src"
)
INCLUDE_FOLDERS = (KERNELS, _PACKAGE)
_FILES = {  # other templates are in the file of their name
    "Transpose": "map",
    "TensorAttention": "tensor_attention",
    "MergeParts": "decode",
    "ConvolutionWeight": "convolution",
    **dict.fromkeys(("Spread", "DepthwiseWeight"), "windows"),
    **dict.fromkeys(("Gather", "Scatter"), "gather_scatter"),
    **dict.fromkeys(("SortTiles", "SortDigits", "SelectTiles", "Search"), "sort"),
}


def source_files() -> list[Path]:
    """Return every file that a kernel can include."""
    return sorted(
        [*KERNELS.glob("*.cu"), *KERNELS.glob("*.h"), *_PACKAGE.glob("_backends/scalar/**/*.h")]
    )


def _spelt(argument: bytes | int | str) -> str:
    if isinstance(argument, bytes):
        return f'"{argument.decode()}"'
    return str(argument).lower() if isinstance(argument, bool) else str(argument)


def instantiate(template: str, *arguments: bytes | int | str) -> tuple[str, str]:
    """Return a kernel's name and source. Bytes are passed as text, and a `str` names a type."""
    if template == "Chain":  # its argument is the text of a struct
        name = f"Chain_{hashlib.sha256(repr(arguments).encode()).hexdigest()[:24]}"
        body = f"TX_BEGIN\nstruct Body {{\n{arguments[-1]!s}}};\nTX_END\n"
        return name, f'#include "chain.cu"\n{body}TX_KERNEL({name}, Chain<Body>)\n'
    spelt = f"{template}<{', '.join(map(_spelt, arguments))}>"
    name = "_".join(re.findall(r"\w+", spelt))
    file = _FILES.get(template, template.lower())
    return name, f'#include "{file}.cu"\nTX_KERNEL({name}, {spelt})\n'
