"""Builds the extensions: in parallel, the inner loops once for each instruction set.

TENSORX_OPENMP=0 builds without threads, and TENSORX_BUILD_JOBS limits the parallel compilers.
TENSORX_SANITIZE=1 is for `make sanitize`.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

PACKAGE = Path("tensorx")
KERNELS = Path("cuda_src")
LOOPS = PACKAGE / "_backends" / "cpu" / "loops"
SIGNATURES = PACKAGE / "_runtime" / "dispatch" / "signatures.cpp"
CORE, CPU_BACKEND = "tensorx._core", "tensorx._backends.cpu.backend"

# No fast-math and no contraction: results must not depend on what the optimiser finds.
FLAGS = [
    *("-std=c++20", "-O2", "-g0", "-fvisibility=hidden", "-fwrapv", "-fno-strict-aliasing"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *("-Wno-psabi", "-Wno-uninitialized", "-Wno-maybe-uninitialized"),
    *("-Wno-deprecated-enum-float-conversion", "-Wno-unknown-warning-option"),
    *("-Wno-bitwise-instead-of-logical", "-Wno-unknown-pragmas"),
]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
INSTRUCTION_SETS = (
    {"baseline": ["-msse4.2"], "avx2": AVX2, "avx512": AVX512}
    if sysconfig.get_platform().endswith(("x86_64", "amd64"))
    else {"baseline": []}
)
LOOP_FLAGS = ["-ftree-vectorize"]
MODULES = sorted(PACKAGE.rglob("*.pyx"))
SANITIZERS = []
if os.environ.get("TENSORX_SANITIZE") == "1":
    SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow"]
    FLAGS += [*SANITIZERS, "-fno-sanitize-recover=all", "-O1", "-g1", "-DCYTHON_USE_FREELISTS=0"]
    # This check would keep every vector that an inlined lambda captures out of registers.
    FLAGS += ["-fno-sanitize-address-use-after-scope"]
    LOOP_FLAGS += ["-include", "tests/sanitize/prelude.h"]
    MODULES += [Path("tests/sanitize/undefined.pyx")]
CYTHON_DIRECTIVES = "boundscheck=False,wraparound=False,cdivision=True,binding=True"


def is_current(target: Path, command: list[str]) -> bool:
    """Whether `command` made `target`, and none of the files that it read has changed since."""
    try:
        made = target.stat().st_mtime
        rule = Path(f"{target}.dep").read_text().replace("\\\n", " ").partition(": ")[2]
        read = [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |\S)+", rule)]
        same_command = Path(f"{target}.command").read_text() == repr(command)
        return same_command and all(os.stat(name).st_mtime <= made for name in read)
    except OSError:
        return False


def make(target: Path, command: list[str]) -> Path:
    if not is_current(target, command):
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{target}.command").unlink(missing_ok=True)
        print("making", target, flush=True)
        if subprocess.run(command, check=False).returncode:
            raise CompileError(f"failed: {' '.join(command)}")
        Path(f"{target}.command").write_text(repr(command))
    return target


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        # An editable install would otherwise use a new folder each time, and rebuild everything.
        self.build_temp = os.path.join("build", f"objects-{sys.implementation.cache_tag}")
        super().finalize_options()

    def compile_command(self, source: Path, target: Path, flags: list[str]) -> list[str]:
        folders = [PACKAGE, KERNELS, numpy.get_include(), *self.include_dirs]
        return [
            *self.compiler.compiler_so_cxx,
            *FLAGS,
            *flags,
            *(f"-I{folder}" for folder in folders),
            *("-MMD", "-MF", f"{target}.dep", "-c", str(source), "-o", str(target)),
        ]

    def compile(self, source: Path, name: str, flags: list[str]) -> Path:
        target = Path(self.build_temp, f"{name}.o")
        return make(target, self.compile_command(source, target, flags))

    def compile_module(self, extension: Extension) -> Path:
        translated = Path(self.build_temp, f"{extension.name}.cpp")
        cython = [sys.executable, "-m", "cython", "-3", "--cplus", "-M", "-X", CYTHON_DIRECTIVES]
        make(translated, [*cython, extension.sources[0], "-o", str(translated)])
        flags = [f"-DNPY_{x}=NPY_2_0_API_VERSION" for x in ("NO_DEPRECATED_API", "TARGET_VERSION")]
        return self.compile(translated, extension.name, [*flags, *extension.extra_link_args])

    def openmp_flags(self) -> list[str]:
        if os.environ.get("TENSORX_OPENMP") == "0":
            return []
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.cpp")
            probe.write_text(
                "#include <omp.h>\nint main() { return omp_pause_resource_all(omp_pause_soft); }"
            )
            command = [*self.compiler.compiler_cxx, "-fopenmp", str(probe), "-o", f"{probe}.out"]
            if subprocess.run(command, capture_output=True, check=False).returncode == 0:
                return ["-fopenmp"]
        self.warn("the compiler has no OpenMP 5.0, so tensorx will use one thread")
        return []

    def steps(self, extension: Extension) -> list[Callable[[], Path]]:
        steps: list[Callable[[], Path]] = [partial(self.compile_module, extension)]
        if extension.name == CORE:
            steps.append(partial(self.compile, SIGNATURES, "signatures", []))
        if extension.name == CPU_BACKEND:
            extension.extra_link_args = self.openmp_flags()
            steps.append(partial(self.compile, LOOPS / "select.cpp", "select", []))
            for source in sorted(set(LOOPS.glob("*.cpp")) - {LOOPS / "select.cpp"}):
                for name, flags in INSTRUCTION_SETS.items():
                    flags = [*flags, *LOOP_FLAGS, f"-DTX_TARGET={name}"]
                    steps.append(partial(self.compile, source, f"{source.stem}-{name}", flags))
        return steps

    def build_extensions(self) -> None:
        jobs = int(os.environ.get("TENSORX_BUILD_JOBS") or min(os.cpu_count() or 1, 16))
        with ThreadPoolExecutor(jobs) as pool:
            started = [list(map(pool.submit, self.steps(each))) for each in self.extensions]
            for extension, objects in zip(self.extensions, started, strict=True):
                self.compiler.link_shared_object(
                    [str(future.result()) for future in objects],
                    self.get_ext_fullpath(extension.name),
                    extra_postargs=[*extension.extra_link_args, *SANITIZERS],
                    target_lang="c++",
                )

    def copy_extensions_to_source(self) -> None:
        # Overwriting a library in place would crash the processes that have it loaded.
        for extension in self.extensions:
            Path(self.get_ext_filename(extension.name)).unlink(missing_ok=True)
        super().copy_extensions_to_source()


class BuildPython(build_py):
    def run(self) -> None:
        super().run()
        # The kernels are compiled on the user's machine, so their text goes into the package.
        self.copy_tree(str(KERNELS), os.path.join(self.build_lib, PACKAGE, KERNELS))


setup(
    ext_modules=[
        Extension(".".join(source.with_suffix("").parts), [str(source)]) for source in MODULES
    ],
    cmdclass={"build_ext": BuildExtensions, "build_py": BuildPython},
)
