# `make fly` is the tour. `make fly ARGS="--scenario circle"` flies as those options say, and
# `make test ARGS="-k safety"` passes its options on.
SHELL := bash
IN_WORKSPACE := . .venv/bin/activate && . install/setup.bash &&

.PHONY: fly see animation setup models whole test lint

fly: setup
	@$(IN_WORKSPACE) exec narcp fly $(or $(ARGS),--tour)

# The tour by sight.
see: setup
	@$(IN_WORKSPACE) exec narcp fly --sim mujoco $(ARGS)

animation: setup
	$(IN_WORKSPACE) python benchmarks/tour_animation.py docs/images/tour.gif

setup:
	@scripts/setup.sh

# For use without a network. Otherwise each model is fetched and compiled at its first use.
models: setup
	@$(IN_WORKSPACE) exec narcp models $(ARGS)

# The tests and the linters need PyTorch's libraries, which Python 3.10 cannot have.
whole: setup
	@.venv/bin/python -c 'import sys; sys.version_info < (3, 11) and sys.exit("This needs Python 3.11 or newer; remove .venv and set PYTHON.")'

test: whole
	@scripts/install_python38.sh
	@scripts/install_python310.sh
	@scripts/install_old_system.sh
	@scripts/fetch_test_models.sh
	@$(IN_WORKSPACE) exec scripts/run_tests.sh $(ARGS)

lint: whole
	$(IN_WORKSPACE) ruff check . && ruff format --check . && lint-imports && mypy
