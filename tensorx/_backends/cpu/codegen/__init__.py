"""Writes machine code for exact floating-point steps, so that their values stay in registers."""
