PYTHON ?= python3
BIN := .venv/bin
export PYTHON REPO

.PHONY: run test test-quick test-slow bench lint setup setup-dev lock docs

run: setup
	@$(BIN)/fullbench quickstart $${REPO:+"$$REPO"} $(ARGS)

test: lint
	$(BIN)/pytest -n 2 --dist worksteal

# For work in progress: the tests that need no database, sandbox, server or browser.
test-quick: setup-dev
	$(BIN)/pytest -n 2 --dist worksteal -q -m "not slow and not integration and not database"

test-slow: setup-dev
	$(BIN)/pytest -m slow

# Or only some: make bench ARGS="scale slots"
bench: setup-dev
	$(BIN)/python -m tests.perf $(ARGS)

lint: setup-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python manage.py makemigrations --check --dry-run

setup:
	@sh deploy/setup.sh run

setup-dev:
	@sh deploy/setup.sh dev

# Pins every dependency, with hashes, after a change to pyproject.toml.
lock:
	$(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --generate-hashes --no-header \
		--no-annotate --extra dev -o deploy/requirements-dev.txt
	$(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --generate-hashes --no-header \
		--no-annotate -c deploy/requirements-dev.txt -o deploy/requirements.txt

# Writes the tool reference from the registry.
docs: setup-dev
	$(BIN)/python manage.py shell -v 0 -c 'from fullbench.agent_api import reference; print(reference.render_document("reference.md"), end="")' >docs/reference/tools.md
