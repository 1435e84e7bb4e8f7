"""Generated input for each parser, and its oracle. See docs/reliability.md.

A check takes a random.Random, tries one input, and returns whether that was accepted.
"""
