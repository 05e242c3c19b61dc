PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip
SEED ?= 0
DATA ?= ../shared/data
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: help demo check test lint bench chaos fuzz soak accuracy findings profile-paper profile-default

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

demo: .venv/installed ## Replay a fictional newswire and show the alerts
	$(BIN)/tdtstream demo

check: lint ## Run the lint, and the quick tests that need no server, browser or network
	$(BIN)/tdtstream demo >/dev/null
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not (slow or servers or browser or network)"

test: .venv/installed-dev ## Run every test, on real Kafka, Redis, PostgreSQL and Chromium
	deploy/install-tools
	$(BIN)/tdtstream demo >/dev/null # compiles the scorer once, for all the test processes
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev ## Run ruff on all code, and strict mypy and the import rule on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev ## Measure speed and memory beside their baselines
	deploy/install-tools
	$(BIN)/python -m benchmarks --data $(DATA)
	$(BIN)/python -m benchmarks.partitions $(DATA)/timelines

chaos: .venv/installed-dev ## Stream news through 200 seeded faults, and account for all of it
	deploy/install-tools
	$(BIN)/python -m tests.chaos --seed $(SEED)

fuzz: .venv/installed-dev ## Try the readers and the scanner on odd input, for crashes, time and memory
	$(BIN)/python -m tests.fuzz

soak: .venv/installed-dev ## Stream two million stories, and show that memory levels off
	deploy/install-tools
	$(BIN)/python -m benchmarks.soak

corpora = $(foreach name,$(1),$(DATA)/$(name)/stories.jsonl.gz $(DATA)/$(name)/labels.csv \
	--events $(DATA)/$(name)/events.jsonl)
ENGLISH := incidents headlines wikievents timelines
ALL := $(ENGLISH) chinese groundfull ecbplus dtels crisistweets

accuracy: .venv/installed-dev ## Measure tracking on unseen corpora and in hard conditions, teasers, storylines and key moments
	$(BIN)/python -m benchmarks.accuracy --data $(DATA)
	$(BIN)/python -m benchmarks.teasers --data $(DATA)
	$(BIN)/python -m benchmarks.fit_storylines --data $(DATA)
	$(BIN)/python -m benchmarks.fit_moments --data $(DATA)

findings: .venv/installed ## Run the paper's cross-corpus experiment on the English corpora
	$(BIN)/tdtstream cross $(call corpora,$(ENGLISH)) --negatives 2000

profile-paper: .venv/installed ## Tune the profile `paper` again
	$(BIN)/tdtstream tune $(call corpora,$(ENGLISH)) --profile paper --keep-runs --objective f1 \
		--output tdtstream/core/profiles/paper.toml

profile-default: .venv/installed ## Tune the profile `default` again
	$(BIN)/tdtstream tune $(call corpora,$(ALL)) --profile benchmarks/untuned.toml --keep-runs \
		--output tdtstream/core/profiles/default.toml

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --editable '.[dev,semantic]'
	touch .venv/installed $@
