import json
import shutil
from pathlib import Path

import pytest

from narcp_training.experiments.cli import main
from narcp_training.experiments.plan import METHODS, PRESETS, jobs
from narcp_training.experiments.results import read_results
from narcp_training.experiments.tables import fill_page, tables

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    out = tmp_path_factory.mktemp("experiments")
    assert main(["--preset", "quick", "--out", str(out)]) == 0
    return out


def test_the_quick_preset_writes_results_tables_and_figures(quick):
    assert set(read_results(quick / "results")) == set(PRESETS["quick"].methods)
    assert "| *in the paper* |  | *96.8 / 91.3* |" in (quick / "tables.md").read_text()
    assert {path.stem for path in (quick / "figures").iterdir()} == {"rewards", "errors", "flight"}


def test_only_unfinished_jobs_run_again(quick, tmp_path, narcp):
    out = shutil.copytree(quick, tmp_path / "out")
    (out / "results/mlp-0.json").unlink()
    kept = [*(out / "results").iterdir(), out / "runs/mlp-0/checkpoint.safetensors"]
    before = [path.stat().st_mtime_ns for path in kept]
    assert narcp("--preset", "quick", "--out", out, program=main)["runs"]["mlp"] == 1
    assert [path.stat().st_mtime_ns for path in kept] == before
    assert read_results(out / "results") == read_results(quick / "results")


def test_results_of_another_preset_are_neither_mixed_nor_replaced(quick, narcp):
    assert "is from another preset" in narcp("--out", quick, fails=True, program=main)


def test_a_damaged_result_is_named(tmp_path, narcp):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/hold.json").write_text(json.dumps({"method": "hold"}))
    assert "hold.json" in narcp("--report-only", "--out", tmp_path, fails=True, program=main)


def test_every_trained_method_gets_the_same_budget():
    trained = [job for job in jobs(PRESETS["paper"]) if job.method.trained]
    compared = [job for job in trained if job.method.name not in ("untuned", "fast_without_cp")]
    assert {job.config().states for job in compared} == {10_000}
    assert METHODS["twosome_dr"].seeds == 3


def test_the_docs_tables_are_those_of_the_committed_results():
    page, results = (DOCS / "paper.md").read_text(), read_results(DOCS / "experiments/results")
    assert {name: len(seeds) for name, seeds in results.items()} == {
        name: method.seeds for name, method in METHODS.items()
    }
    made = tables(results)
    assert made["comparison"] in page and made["ablation"] in page
    assert fill_page(page, made) == page
