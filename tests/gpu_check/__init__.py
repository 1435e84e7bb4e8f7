"""`make gpu-check`: everything that needs a real GPU, in one run. See docs/gpu-check.md."""
