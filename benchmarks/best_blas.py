"""Import this before NumPy. It removes the settings that hold OpenBLAS to slower kernels."""

import os

for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
