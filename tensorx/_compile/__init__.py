"""`fuse`: tracing a function, and running its elementwise chains in one pass."""
