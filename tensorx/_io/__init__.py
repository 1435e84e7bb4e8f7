"""Tensor file formats. Each format's module reads a file into `Contents`, and writes one."""
