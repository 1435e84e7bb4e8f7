# Everything is installed into $(VENV), and rebuilt only where a source has changed.
PYTHON ?= python3
VENV ?= .venv
BENCH_ARGS ?=
PYTEST_ARGS ?=
# Of processor time, for each fuzzer.
FUZZ_SECONDS ?= 100
# NVRTC= leaves out the CUDA compiler (160 MB, Linux only) and the tests that need it.
NVRTC ?= $(filter Linux,$(shell uname))

BIN := $(VENV)/bin
BUILT := $(VENV)/.built
SOURCES := setup.py $(shell find tensorx cuda_src -name '*.pyx' -o -name '*.px[di]' -o -name '*.h' -o -name '*.cpp')
PARALLEL := -n auto --maxprocesses 8 --dist worksteal

.PHONY: generate build bench test sanitize fuzz gpu-check lint clean

build: $(BUILT)

# What follows from the declarations: exports, the stub's methods, the reference, the list of names.
generate: $(BUILT) $(VENV)/.lint
	$(BIN)/python tools/declarations.py
	$(BIN)/python docs/make_reference.py
	$(BIN)/python tests/surface.py

bench: $(BUILT)
	$(BIN)/tensorx bench $(BENCH_ARGS)

test: $(BUILT) $(VENV)/.test $(if $(NVRTC),$(VENV)/.nvrtc)
	$(BIN)/python -m pytest $(PARALLEL) $(PYTEST_ARGS)

# Both build a copy of the sources in build/sanitize.
sanitize: $(VENV)/.test
	$(BIN)/python -m tests.sanitize $(PARALLEL) $(PYTEST_ARGS)

fuzz: $(VENV)/.test
	$(BIN)/python -m tests.sanitize tests/test_fuzz.py::test_generated_input -rP \
		--fuzz-seconds=$(FUZZ_SECONDS) $(PYTEST_ARGS)

# With the Python at hand and no environment of its own, so that it needs no network.
gpu-check:
	@$(PYTHON) tests/gpu_check $(if $(OUT),"$(OUT)")

lint: $(BUILT) $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter %.pyx %.pxd %.pxi,$(SOURCES))
	$(BIN)/mypy
	$(BIN)/python tools/declarations.py --check

clean:
	rm -rf build dist tensorx.egg-info $(BUILT)
	find tensorx -name '*.so' -delete

# Without build isolation, so that the headers keep their paths and objects can be reused.
INSTALL := $(BIN)/python -m pip install --no-build-isolation --no-compile

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade "setuptools>=77" "Cython>=3.1" "numpy>=2.0"
	@echo "Building tensorx; the first time takes a few minutes."
	$(INSTALL) --quiet --editable .
	touch $@ $(BUILT)

$(BUILT): $(VENV)/.installed $(SOURCES)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.nvrtc: $(VENV)/.%: $(VENV)/.installed
	$(INSTALL) --quiet --editable ".[$*]"
	touch $@
