"""What runs the kernels: the CPU and CUDA, over the scalar maths that they share."""
