"""One module for each subcommand, named after it.

Each has a docstring (its help), `add_arguments(parser)` and `run(args) -> int | None`, and
imports anything heavy inside `run`, so that `narcp --help` stays quick.
"""
