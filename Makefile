PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test

run: .venv/run.done
	$(BIN)/python app.py $(ARGS)

test: .venv/test.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m pytest $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.done: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/test.done: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[test,transformers]"
	touch $@
