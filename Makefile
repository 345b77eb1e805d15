PYTHON ?= python3
BIN := .venv/bin

.PHONY: app demo docs notebook test lint run-notebooks constraints

demo: .venv/installed-local
	$(BIN)/research-assistant demo

app: .venv/installed-local .venv/installed-app .venv/installed-analysis
	$(BIN)/python -c 'import pathlib, research_assistant.sample as s; s.copy_sample(pathlib.Path("research_runs/sample"))'
	$(BIN)/research-assistant app --workspace research_runs/sample

notebook: .venv/installed-local .venv/installed-notebook .venv/installed-analysis
	$(BIN)/jupyter-lab --ServerApp.root_dir=. notebooks/1_tour.ipynb

run-notebooks: .venv/installed-local .venv/installed-notebook .venv/installed-dev
	$(BIN)/python notebooks/run.py

test: .venv/installed-local .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup $(TESTS)

lint: .venv/installed-local .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the reference pages that are made from docstrings.
docs: .venv/installed-local .venv/installed-dev
	$(BIN)/python docs/generate.py

# Pins the newest versions that setup.cfg allows. The newest soupsieve refuses the Python of Debian 12.
constraints:
	rm -rf build/pins && $(PYTHON) -m venv build/pins
	build/pins/bin/pip install --quiet ".[local,notebook,dev]"
	build/pins/bin/pip freeze --exclude research-assistant --exclude soupsieve > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed-%: setup.cfg constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
