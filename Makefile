PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test unit lint lock schema setup base-image

demo: setup
	$(BIN)/torch-repro run examples/report.md

# The tests start the command hundreds of times, and Python may be set to keep no bytecode.
test: setup base-image
	@$(BIN)/python -m compileall -q -x /data/ bot
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

unit: .venv/ready
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not sandbox and not torch and not browser"

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lock: .venv/ready
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev $(LOCKING) -o requirements.lock
	$(BIN)/uv pip compile --quiet pyproject.toml -c requirements.lock $(LOCKING) -o requirements-action.lock

schema: .venv/ready
	$(BIN)/python -c "import json, torch_repro; print(json.dumps(torch_repro.Finding.model_json_schema(), indent=2))" >docs/finding.schema.json

LOCKING := --universal --python-version 3.11 --generate-hashes --custom-compile-command "make lock"

setup: .venv/ready
	@scripts/system-packages.sh sandbox

base-image:
	@scripts/base-image.sh

.venv/ready: requirements.lock pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11+ is needed')"
	@$(PYTHON) -c "import ensurepip" 2>/dev/null || scripts/system-packages.sh python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
