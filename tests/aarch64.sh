#!/usr/bin/env bash
# Cross-compiles tensorx for aarch64, and runs the tests of its loops under QEMU. Arguments replace
# the usual ones of pytest. For Debian with g++-aarch64-linux-gnu and qemu-user; PYTHON must have
# the build's requirements, and the version of Debian's own Python.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
work=$(realpath -m "${OUT:-build/aarch64}")
root=$work/root
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')

if [ ! -e "$root/.complete" ]; then
    mkdir -p "$work"/apt/{lists,archives}/partial "$root"
    touch "$work/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State=$work/apt" -o "Dir::State::status=$work/apt/status" -o "Dir::Cache=$work/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "python$version" libstdc++6 libgomp1
    for package in "$work"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
    "$python" -m pip install --quiet --target "$root/packages" --only-binary :all: \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        numpy ml_dtypes mpmath hypothesis opt_einsum pytest rich scipy
    touch "$root/.complete"
fi

mkdir -p "$work/source"
git ls-files -z | xargs -0 cp --parents --update --target-directory "$work/source"
cd "$work/source"
compiler=aarch64-linux-gnu-g++
CC=$compiler CXX=$compiler LDSHARED="$compiler -shared" LDCXXSHARED="$compiler -shared" \
    _PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.so \
    "$python" setup.py --quiet build_ext --inplace

[ $# -gt 0 ] || set -- tests/*/test_{accuracy,accuracy_complex,arranging,casts}.py \
    tests/ops/einsum/test_einsum.py \
    tests/*/test_{elementwise,indexing,matmul,nn,nn_attention,nn_windows,optim}.py \
    tests/*/test_{ordering,random,reductions,scatter,walks}.py tests/compile \
    tests/ops/test_{fourier,special,statistics_*}.py tests/random/test_distributions.py \
    tests/ops/sparse_tensors/test_compressed_rows.py \
    tests/backends/cpu/test_{factorisations,small_matrices,spectra,symmetric_products}.py \
    tests/backends/cpu/test_{codegen,codegen_memory,products}.py tests/backends/test_chains.py
# The emulated Python cannot start another, and QEMU runs out of memory if it reserves terabytes.
PYTHONPATH=$root/packages qemu-aarch64 -L "$root" "$root/usr/bin/python$version" \
    -m pytest --cuda=off \
    -k "not in_a_new_process and not larger_than_memory and not ctrl_c" "$@"
