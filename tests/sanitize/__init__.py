"""Runs the tests under AddressSanitizer and UBSan. See docs/reliability.md."""
