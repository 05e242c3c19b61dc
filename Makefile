PYTHON ?= python3
BIN := .venv/bin
SEED ?= 0
DATA ?= ../shared/data
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: paper-profile help demo test lint bench

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

demo: .venv/installed ## Replay a fictional newswire and show the alerts
	$(BIN)/tdtstream demo

test: .venv/installed-dev ## Run every test, on real Kafka, Redis and Chromium
	deploy/install-tools
	$(BIN)/pytest

lint: .venv/installed-dev ## Run ruff on all code and strict mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-dev ## Measure speed and memory beside their baselines
	deploy/install-tools
	$(BIN)/python -m benchmarks --data $(DATA)

chaos: .venv/installed-dev ## Stream news through 200 seeded faults, and account for all of it
	deploy/install-tools
	$(BIN)/python -m tests.chaos --seed $(SEED)

soak: .venv/installed-dev ## Stream two million stories, and show that memory levels off
	deploy/install-tools
	$(BIN)/python -m benchmarks.soak

corpus = $(DATA)/$(1)/stories.jsonl.gz $(DATA)/$(1)/labels.csv --events $(DATA)/$(1)/events.jsonl
ENGLISH := incidents headlines wikievents timelines

paper-profile: .venv/installed ## Tune the profile `paper` again on the English corpora
	$(BIN)/tdtstream tune $(foreach name,$(ENGLISH),$(call corpus,$(name))) \
		--profile paper --objective ctrk --output tdtstream/profiles/paper.toml

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,semantic]'
	touch .venv/installed $@
