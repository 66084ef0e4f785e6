PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench accuracy reference clean

demo: .venv/has-core
	$(BIN)/cluster-cli find sample_data/field.fits --out-dir demo --plot demo/field.png --overwrite
	$(BIN)/cluster-cli score demo/field.find.fits --truth TRUE_ID

test: .venv/has-dev
	$(BIN)/pytest -q -ra -n auto --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench ONLY="kmeans mst"` runs a part.
bench: .venv/has-peers
	$(BIN)/python -m benchmarks.speed $(ONLY)

accuracy: .venv/has-peers
	$(BIN)/python -m benchmarks.accuracy $(PARTS)

# Rewrites docs/commands.md from --help, and the tables that come with the package.
reference: .venv/has-dev
	$(BIN)/python -m tests.reference
	$(BIN)/python -m tests.shipped

clean:
	rm -rf .venv demo dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# A peer that does not install on this platform is reported as skipped.
.venv/has-peers: benchmarks/peers.txt .venv/has-dev
	-xargs -n 1 $(BIN)/python -m pip install --quiet --disable-pip-version-check < $<
	touch $@
