"""The script that a worker process runs: `launch.py LIBRARY DESCRIPTOR SYS_PATH...`."""

import os
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType


def _exit_with_parent() -> None:
    # Only the parent holds the other end of stdin, so this returns however the parent ends.
    os.read(0, 1)
    os._exit(0)


def _main() -> None:
    library, descriptor, *sys.path[:] = sys.argv[1:]
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if library != "tensorx":
        # Register the package without running it, or a peer would get our OpenMP runtime.
        package = sys.modules["tensorx"] = ModuleType("tensorx")
        package.__path__ = [str(Path(__file__).parents[2])]

    from tensorx._cli.bench.service import serve

    serve(Connection(int(descriptor)))


if __name__ == "__main__":
    _main()
