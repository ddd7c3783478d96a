PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

# These need no extra, and hold all that may differ between versions of Python.
CORE := tests/api/test_library.py tests/api/test_start_up.py tests/cases tests/cli/test_stopping.py tests/frontends/python tests/prove \
	tests/semantics tests/spec --ignore tests/frontends/python/test_generated_rows.py

.PHONY: demo test test-slow test-core lint docs reference campaign

# The second check is meant to find a violation, which exits 1.
demo: $(VENV)/.core
	$(BIN)/verifair check examples/hire.py --secret gender
	@echo
	$(BIN)/verifair check examples/loan.py --secret gender; test $$? -eq 1

test: $(VENV)/.test
	$(BIN)/python -m pytest --quiet --numprocesses auto -m "not slow"

test-slow: $(VENV)/.test
	$(BIN)/python -m pytest --quiet --numprocesses auto -m slow

test-core: $(VENV)/.test-core
	$(BIN)/python -m pytest --quiet --numprocesses auto $(CORE)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

# Rewrites the generated pages of docs/reference. It imports every public name, so it needs the extras.
reference: $(VENV)/.test
	$(BIN)/python docs/tools/reference.py

# For a shorter run: make campaign OPTIONS="--minutes 5"
campaign: $(VENV)/.test
	$(BIN)/python tests/campaign.py $(OPTIONS)

$(VENV)/.core: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.%: $(VENV)/.core
	$(INSTALL) --editable '.[$*]'
	@touch $@
