"""The CPU back end: Cython walks the strides and runs the threads, C++ has the inner loops."""
