# The official bpy module exists for Python 3.11 and 3.13.
PYTHON ?= $(shell for python in python3.11 python3.13 python3; do $$python -c '' 2>/dev/null && echo $$python && break; done)
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PYO3_PYTHON := $(BIN)/python

.PHONY: build demo test test-matrix test-windows lint bench fuzz dist generate

build: $(VENV)/pyvenv.cfg
	cargo build --release --locked --workspace
	"$(BIN)/python" tools/link_build.py

demo: build
	"$(BIN)/blendgate" doctor >/dev/null 2>&1 || $(MAKE) $(VENV)/has-bpy
	PATH="$(BIN):$$PATH" examples/demo.sh build/demo

test: build $(VENV)/has-bpy $(VENV)/has-tools
	cargo test --release --locked --workspace
	"$(BIN)/python" -m pytest -n 2

test-matrix: build
	tools/test-matrix $(ONLY)

test-windows:
	tools/windows test $(or $(ONLY),$(patsubst %,python_tests/test_%.py,transaction git python merge mcp))

lint: build $(VENV)/has-tools
	cargo fmt --all --check
	rustfmt --edition 2024 --check rust_tests/fuzz/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/mypy" tools/sweep/*.py
	"$(BIN)/python" -m mypy.stubtest --mypy-config-file pyproject.toml blendgate._core

bench: build $(VENV)/has-bpy $(VENV)/has-tools
	"$(BIN)/python" tools/bench $(ONLY)

# Needs cargo-fuzz and a nightly Rust. The parsers have no unsafe code, so overflow checks stand in for a sanitizer.
FUZZ_SECONDS ?= 300
fuzz: build $(VENV)/has-bpy
	"$(BIN)/python" rust_tests/fuzz/seeds.py
	for target in blend merge journal messages; do \
		cargo +nightly fuzz run --fuzz-dir rust_tests/fuzz -s none -O -a $$target -- \
			-rss_limit_mb=1024 -timeout=10 -max_len=65536 -max_total_time=$(FUZZ_SECONDS) || exit 1; \
	done

# `make dist ONLY="own windows"` adds the zip for Windows.
dist: build $(VENV)/has-tools
	PATH="$(BIN):$$PATH" "$(BIN)/python" tools/dist.py $(ONLY)

generate: build
	"$(BIN)/blendgate" generate .

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-bpy: $(VENV)/pyvenv.cfg
	"$(BIN)/python" -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["bpy"], sep="\n")' >$@.txt
	"$(BIN)/python" -m pip install --quiet -r $@.txt
	mv $@.txt $@

$(VENV)/has-tools: $(VENV)/pyvenv.cfg tools/requirements.txt
	"$(BIN)/python" -m pip install --quiet -r tools/requirements.txt
	touch $@
