PYTHON ?= python3
BIN := .venv/bin
SOURCE := py.typed __init__.py __main__.py cli.py annotate baseline core dataset demo notes project schemas text

.PHONY: install demo test lint docs

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[torch,bert,speech,serve,llm,dev]"
	touch $@

demo: install
	$(BIN)/mieds demo

# A worker to a core, and so a thread to a worker.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile --durations 15

docs: install
	$(BIN)/python docs/write_commands.py

# The package's root is the repository's, so mypy is shown the source under the package's name.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p build/typed/mieds
	@ln -sf $(addprefix $(CURDIR)/,$(SOURCE)) build/typed/mieds
	MYPYPATH=build/typed $(BIN)/mypy -p mieds
