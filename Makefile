PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test benchmark

run: .venv/run.done
	$(BIN)/python app.py $(ARGS)

test: .venv/test.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

# glibc would otherwise hand large blocks back after every call, and page faults would swell the floor.
benchmark: .venv/run.done
	MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=4000000000 $(BIN)/python -m benchmarks.maths $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.done: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/test.done: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[test,metrics]"
	touch $@
