"""Everything that needs a real GPU, in one run. See docs/cuda-testing.md."""
