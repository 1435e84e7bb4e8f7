"""Where the kernels' text is."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel has the kernels inside the package, and a checkout has them beside it.
KERNELS = next(
    (folder for folder in (_PACKAGE / "cuda_src",) if folder.is_dir()), _PACKAGE.parent / "cuda_src"
)
INCLUDE_FOLDERS = (KERNELS, _PACKAGE)


def source_files() -> list[Path]:
    """Return every file that a kernel can include."""
    return sorted([*KERNELS.glob("*.cu"), *KERNELS.glob("*.h"), *_PACKAGE.glob("_scalar/**/*.h")])
