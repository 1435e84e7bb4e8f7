"""How the tables and charts name a case and a machine."""

from collections.abc import Mapping

from tensorx._cli.bench.case import CaseKey
from tensorx._cli.bench.sizes import format_size
from tensorx._cli.dtypes import short_name
from tensorx._cli.formatting import count_of


def case_columns(key: CaseKey) -> list[str]:
    """Return the operation, dtype and size as the tables show them."""
    return [key.operation, short_name(key.dtype), format_size(key.size)]


def machine_line(machine: Mapping[str, object]) -> str:
    """Return the conditions that matter most to a timing."""
    if "gpu" in machine:
        return f"{machine['gpu']}, {machine['gpu_architecture']}, CUDA {machine['cuda_driver']}"
    threads = count_of(machine["threads"], "thread")
    return f"{machine['processor']}, {machine['instruction_set']}, {threads}"
