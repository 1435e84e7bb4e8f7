"""Discrete Fourier transforms: our own kernels on the CPU, and cuFFT on CUDA."""
