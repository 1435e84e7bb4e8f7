"""Random numbers from Threefry streams."""
