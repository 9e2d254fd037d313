PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint benchmark check-gpu

# Scores 500 bundled MNIST digits, and turns the photo of a page into a workbook. Needs no torch, Docker or data.
demo: .venv/base.done
	$(BIN)/lenet score client/lenet/sample/sample-images-idx3-ubyte.gz --out build/demo.csv --overwrite
	$(BIN)/python -m benchmarks.synthetic_page build/page.jpg
	$(BIN)/lenet extract build/page.jpg --out build/page.xlsx --report build/page.html --overwrite

# Most tests keep one core busy, so two files run at once.
test: .venv/dev.done
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

benchmark: .venv/benchmark.done
	$(BIN)/python -m benchmarks

# For a machine with an NVIDIA GPU and Docker: starts the server, checks parity and the device, times, and stops it.
check-gpu: .venv/gpu.done
	$(BIN)/python -m benchmarks.check_gpu

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[train,ray,dev]'
	touch $@ .venv/base.done

.venv/benchmark.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[train,benchmark]'
	touch $@

.venv/gpu.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[train,gpu]'
	touch $@
