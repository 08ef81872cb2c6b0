PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, and each would compile what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs lint test unit

demo: .venv/demo.installed
	$(BIN)/python jobs/demo_data.py demo
	$(BIN)/dwpz run jobs/demo.toml
	$(BIN)/dwpz recommend demo/store --user 1 --titles

docs: .venv/docs.installed
	$(BIN)/mkdocs build --strict

test: .venv/dev.installed
	$(MAKE) --jobs 2 lint unit

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict --quiet

unit: .venv/dev.installed
	$(BIN)/pytest -n 3 --dist worksteal

.venv/%.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[$*]"
	touch $@
