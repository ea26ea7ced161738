# `make help` lists the targets.
.DEFAULT_GOAL := build
.PHONY: help setup build demo test wheel command sanitize fuzz packaged lint format peers bench clean
.NOTPARALLEL:

BIN := .venv/bin

help:
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 10

setup: ## Installs the system packages and the Python environment that are missing
	@scripts/setup.sh build

build: setup ## Builds everything once, and installs the package and the command into .venv
	@scripts/build.sh

demo: build ## Trains a model on Fashion-MNIST under the profiler, prints where the time went, and writes the report
	$(BIN)/glassine record -o profiles -- $(BIN)/python examples/fashion_mnist.py $(if $(DATA),--data "$(DATA)")
	$(BIN)/glassine summary profiles
	@printf '\nThe report: %s\n' "$$(ls -t profiles/PROF_*/report.html | head -n 1)"

test: build ## Runs the C++ and Python tests
	ctest --test-dir build --output-on-failure
	$(BIN)/pytest -q

wheel: build ## Makes a self-contained wheel in dist
	@scripts/setup.sh wheel
	@scripts/wheel.sh

command: ## Makes the command alone as a folder in dist, with no LLVM, oneDNN or Python; ARCH=aarch64 cross-compiles
	@scripts/command.sh $(ARCH)

packaged: wheel ## Tests the wheel, the command's folder and the CMake package away from the checkout, and the public names
	@scripts/setup.sh sanitize
	$(BIN)/pytest -q tests/packaging

sanitize: setup ## Runs the C++ tests and the fuzzers' finds under Clang's sanitizers, and streams under ThreadSanitizer
	@scripts/setup.sh sanitize
	@scripts/sanitize.sh

fuzz: build ## Fuzzes each reader for 10 minutes; ONLY="name ..." chooses some, and SECONDS_EACH the time
	@scripts/setup.sh fuzz
	@scripts/fuzz.sh $(or $(SECONDS_EACH),600) $(ONLY)

lint: build ## Runs clang-format, clang-tidy, ruff, mypy and tsc
	@scripts/setup.sh lint
	@scripts/lint.sh

format: ## Reformats the code
	@scripts/setup.sh lint
	@scripts/lint.sh --fix

peers: build ## Tests against PyTorch, JAX, MindSpore and msprof-analyze, which it installs into .peers
	@scripts/peers.sh torch mindspore analysers
	.peers/torch/bin/python -m pytest -q tests/peers

bench: build ## Measures against the peers; ONLY="name ..." runs some rows
	@scripts/peers.sh torch mindspore analysers
	$(BIN)/python benchmarks/run.py $(if $(ONLY),--only $(ONLY))

clean: ## Removes all that the other targets made
	rm -rf build .venv .peers profiles
