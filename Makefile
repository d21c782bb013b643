# The tests need `spaces`, which has no release for a later Python.
PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
BIN := .venv/bin
MODEL ?= fashion-mnist
DATA ?= $(patsubst %-large,%,$(MODEL:-char=))
MINUTES ?= 30
OUT ?= runs/$(MODEL)

.PHONY: run test check-script test-large benchmark speed gpu retrain

run: .venv/run.done
	$(BIN)/python app.py $(ARGS)

test: check-script
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

check-script: .venv/test.done node_modules/done
	$(BIN)/python -m app.schema | node_modules/.bin/json2ts --unreachableDefinitions > app/static/messages.d.ts
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc

test-large: .venv/test.done
	$(BIN)/python -m pytest -m large $(ARGS)

# glibc would otherwise hand large blocks back after every call, and page faults would swell the floor.
benchmark: .venv/run.done
	MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=4000000000 $(BIN)/python -m benchmarks.maths $(ARGS)

speed: .venv/test.done
	$(BIN)/python -m benchmarks $(ARGS)

gpu: .venv/test.done
	$(BIN)/python -c "import torch; print(torch.cuda.get_device_name())"
	$(BIN)/python -m pytest tests/library/test_cuda.py
	$(BIN)/python -m benchmarks --device cuda

retrain: .venv/run.done
	$(BIN)/python -m train fit $(MODEL) --init $(MODEL) --data $(DATA) --minutes $(MINUTES) --out $(OUT)/run $(ARGS)
	$(BIN)/python -m train export $(OUT)/run --out $(OUT)/$(MODEL)
	$(BIN)/python -m train evaluate $(OUT)/$(MODEL) --data $(DATA) --draws 2 --record

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.done: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/test.done: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[test,metrics]"
	touch $@

node_modules/done: package-lock.json
	npm ci
	touch $@
