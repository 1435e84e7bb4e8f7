"""The compiler under `fuse` and `jit`, and the control flow that it can compile."""
