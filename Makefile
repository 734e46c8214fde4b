# `make fly ARGS="--scenario circle"` and `make test ARGS="-k safety"` pass options on.
SHELL := bash
IN_WORKSPACE := . .venv/bin/activate && . install/setup.bash &&

.PHONY: fly setup test lint

fly: setup
	@$(IN_WORKSPACE) exec narcp fly $(ARGS)

setup:
	@scripts/setup.sh

test: setup
	@scripts/install_python38.sh
	@scripts/fetch_test_models.sh
	@$(IN_WORKSPACE) exec pytest $(ARGS)

lint: setup
	$(IN_WORKSPACE) ruff check . && ruff format --check . && lint-imports && mypy
