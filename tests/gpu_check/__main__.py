"""`python tests/gpu_check [FOLDER]`."""

import os
import signal
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from gpu_check.plan import ROOT, plan
from gpu_check.steps import run_steps, summary


def describe_gpu():
    """Return the first card's name, without tensorx, which may not be built yet."""
    import cupy

    name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return f"{name}, CuPy {cupy.__version__}, Python {sys.version.split()[0]}"


def main(folder="build/gpu-check"):
    try:
        gpu = describe_gpu()
    except (ImportError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        print(f"gpu-check: needs CuPy and a CUDA GPU, so nothing ran: {cause}", file=sys.stderr)
        return 2
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for stale in ("bench.json", "networks.jsonl", "summary.txt"):
        (folder / stale).unlink(missing_ok=True)
    os.chdir(ROOT)
    results = []
    for result in run_steps(plan(folder), folder):
        print(f"gpu-check: {result.name} {result.status}", file=sys.stderr)
        results.append(result)
    text = f"{gpu}\n{summary(results)}\n"
    (folder / "summary.txt").write_text(text)
    print(f"\n{text}Logs: {folder}")
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    # As an exception, so that the running step's processes are ended too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(main(*sys.argv[1:]))
