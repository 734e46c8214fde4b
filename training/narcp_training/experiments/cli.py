"""Run the paper's experiments and draw their tables and figures. Run it again to continue."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from narcp_ros.support.console import Parser, add_json_argument, emit, run_guarded, whole_number
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.files import check_unused, write_text
from narcp_training.experiments import worker
from narcp_training.experiments.figures import draw_figures
from narcp_training.experiments.plan import METHODS, PRESETS, Job, jobs
from narcp_training.experiments.results import read_result, read_results
from narcp_training.experiments.tables import fill_page, tables

POLL_S = 0.2


def _parser() -> Parser:
    parser = Parser(prog="narcp-experiments", description=__doc__)
    add = parser.add_argument
    add("--preset", choices=PRESETS, default="paper", help="quick only shows that all parts run")
    add("--out", metavar="DIR", type=Path, help="(default: runs/experiments-PRESET)")
    add("--only", metavar="METHOD", nargs="+", choices=METHODS, help=", ".join(METHODS))
    add("--jobs", type=whole_number(1), default=2, help="runs at once, a thread each (default: 2)")
    add("--report-only", action="store_true", help="run nothing; use the results that are there")
    add("--page", metavar="FILE", type=Path, help="also refresh the marked tables in this page")
    add_json_argument(parser)
    return parser


def _unfinished(out: Path, planned: list[Job]) -> list[Job]:
    waiting = []
    for job in planned:
        path = worker.result_path(out, job)
        if not path.exists():
            waiting.append(job)
        elif read_result(path).source != worker.source(job):
            raise NarcpError(
                f"{path} is from another preset, config or bundle; choose another --out, or "
                f"delete it and its run in {out / 'runs'}."
            )
    return waiting


def _run_jobs(out: Path, preset: str, waiting: list[Job], at_once: int) -> list[str]:
    """Returns the names of the jobs that failed. The others go on without them."""
    environment = {**os.environ, "TOKENIZERS_PARALLELISM": "false"}
    if at_once > 1:  # matrices this small gain more from a second run than from a second thread
        environment["OMP_NUM_THREADS"] = "1"
    running: dict[str, subprocess.Popen[bytes]] = {}
    failed = []
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                job = waiting.pop(0)
                print(f"{job.name}: running; {len(waiting)} more wait", file=sys.stderr)
                words = ["-m", worker.__name__, str(out), preset, job.method.name, str(job.seed)]
                running[job.name] = subprocess.Popen(
                    [sys.executable, *words], env=environment, stdout=subprocess.DEVNULL
                )
            time.sleep(POLL_S)
            for name in [name for name, process in running.items() if process.poll() is not None]:
                if running.pop(name).returncode:
                    failed.append(name)
    finally:
        for process in running.values():  # each has a checkpoint
            process.kill()
            process.wait()
    return failed


def _run(argv: Sequence[str] | None) -> None:
    args = _parser().parse_args(argv)
    out = args.out or Path("runs") / f"experiments-{args.preset}"
    failed: list[str] = []
    if not args.report_only:
        if not (out / "results").is_dir():
            check_unused(out)
            (out / "results").mkdir(parents=True)
        waiting = _unfinished(out, jobs(PRESETS[args.preset], args.only))
        failed = _run_jobs(out, args.preset, waiting, args.jobs)
    if results := read_results(out / "results"):
        made = tables(results)
        text = "\n\n".join(f"## {name}\n\n{table}" for name, table in made.items())
        write_text(out / "tables.md", text + "\n")
        figures = draw_figures(results, out / "figures")
        if args.page:
            write_text(args.page, fill_page(args.page.read_text(encoding="utf-8"), made))
    if failed:
        raise NarcpError(
            f"{', '.join(failed)} failed, as said above; mend that and run this again."
        )
    if not results:
        raise NarcpError(f"{out / 'results'} holds no result; run without --report-only.")
    summary = {
        "runs": {name: len(seeds) for name, seeds in results.items()},
        "tables": str(out / "tables.md"),
        "figures": [str(path) for path in figures],
    }
    emit(args, summary, f"{text}\n\nFigures and raw results: {out}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_guarded("narcp-experiments", lambda: _run(argv))
