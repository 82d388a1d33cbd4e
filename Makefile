# `make demo` and `make test` build their own environments. See README.md.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers
BENCH ?=
# Without saved bytecode, each of the tests' many processes would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint bench bench-quick bench-trees bench-outliers bench-growth bench-honesty tools clean

demo: $(VENV)/plain
	mkdir -p build/demo
	$(BIN)/svmcli advise sample_data/penguins.csv --target species
	$(BIN)/svmcli train sample_data/penguins.csv --target species -o build/demo/penguins.model
	$(BIN)/svmcli predict build/demo/penguins.model sample_data/penguins_new.csv --keep island --probabilities -o build/demo/scored.csv
	head -n 4 build/demo/scored.csv
	$(BIN)/svmcli evaluate build/demo/penguins.model sample_data/penguins_new.csv

test: $(VENV)/dev
	$(BIN)/pytest -n auto --dist loadfile

test-slow: $(VENV)/dev
	$(BIN)/pytest -m slow

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/dev $(PEERS)/peers
	@test -d "$(SVMCLI_DATA)" || { echo "Set SVMCLI_DATA to the folder of real data: see docs/performance.md." >&2; exit 1; }
	$(PEERS)/bin/python benchmarks/run.py --svmcli $(BIN)/svmcli --data "$(SVMCLI_DATA)" --work build/bench $(BENCH)

bench-quick:
	$(MAKE) bench BENCH="--quick $(BENCH)"

bench-trees: $(VENV)/dev $(PEERS)/peers
	@test -d "$(SVMCLI_DATA)" || { echo "Set SVMCLI_DATA to the folder of real data: see docs/performance.md." >&2; exit 1; }
	$(PEERS)/bin/python benchmarks/trees.py --python $(BIN)/python --million churn,delivery $(BENCH) "$(SVMCLI_DATA)/tables/arena"
	$(PEERS)/bin/python benchmarks/trees.py --python $(BIN)/python $(BENCH) "$(SVMCLI_DATA)/tables"
	$(PEERS)/bin/python benchmarks/trees.py --python $(BIN)/python --peers LightGBM $(BENCH) "$(SVMCLI_DATA)/tables/large"

bench-outliers: $(VENV)/dev $(PEERS)/peers
	@test -d "$(SVMCLI_DATA)" || { echo "Set SVMCLI_DATA to the folder of real data: see docs/performance.md." >&2; exit 1; }
	$(PEERS)/bin/python benchmarks/outliers.py --python $(BIN)/python $(BENCH) "$(SVMCLI_DATA)/outliers"

bench-growth: $(VENV)/dev
	$(BIN)/python benchmarks/growth.py $(BENCH)

bench-honesty: $(VENV)/dev
	$(BIN)/python benchmarks/honesty.py $(if $(SVMCLI_DATA),--data "$(SVMCLI_DATA)") $(BENCH)

$(VENV)/plain: pyproject.toml | tools
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/dev: pyproject.toml | tools
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --no-compile -e ".[dev]"
	touch $(VENV)/plain $@

$(PEERS)/peers: benchmarks/requirements.txt | tools
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install -q -r $<
	touch $@

# LIBSVM and LIBLINEAR have no wheels for Linux, so pip compiles them.
tools:
	@$(PYTHON) -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "svmcli needs Python 3.11 or later, with venv (Debian, Ubuntu: apt install python3-venv)." >&2; \
	  echo "To use another interpreter: make PYTHON=python3.12" >&2; exit 1; }
	@command -v $(firstword $(CXX)) >/dev/null || { \
	  echo "No C++ compiler was found, and LIBSVM and LIBLINEAR need one. Install it with:" >&2; \
	  echo "  Debian, Ubuntu:  sudo apt install g++ python3-dev" >&2; \
	  echo "  Fedora:          sudo dnf install gcc-c++ python3-devel" >&2; \
	  echo "  macOS:           xcode-select --install" >&2; exit 1; }

clean:
	rm -rf build $(VENV) $(PEERS)
