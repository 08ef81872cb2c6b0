PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, and each would compile what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test

demo: .venv/demo.installed
	$(BIN)/python jobs/demo_data.py demo
	$(BIN)/dwpz run jobs/demo.toml
	$(BIN)/dwpz recommend demo/store --user 1 --titles

docs: .venv/docs.installed
	$(BIN)/mkdocs build --strict

test: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict --quiet
	$(BIN)/pytest -n 3

.venv/%.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[$*]"
	touch $@
