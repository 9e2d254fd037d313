PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint benchmark

# Scores 500 bundled MNIST digits in process. Needs no torch, Docker or data.
demo: .venv/base.done
	$(BIN)/lenet score client/lenet/sample/sample-images-idx3-ubyte.gz --out build/demo.csv --overwrite

test: .venv/dev.done
	$(BIN)/pytest

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/dev.done
	$(BIN)/python -m benchmarks.graph_speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev.done: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[train,ray,dev]'
	touch $@ .venv/base.done
