"""The sparse layout, composed from the dense operations."""
