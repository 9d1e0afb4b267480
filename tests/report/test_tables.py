import csv
import json
from pathlib import Path

from hosc_lightning.io.run import Run
from hosc_lightning.report.ranking import build_metric_column
from hosc_lightning.report.results import Result
from hosc_lightning.report.tables import write_tables


def write_results(metric_name, values_by_method):
    """Write one run per value, and return the results. ``None`` stands for a diverged run."""
    results = []
    for method, values in values_by_method.items():
        for seed, value in enumerate(values):
            (run := Run(Path(f"{metric_name}{len(results)}"))).path.mkdir()
            run.metrics_path.write_text(json.dumps({metric_name: value}))
            status = "diverged" if value is None else "done"
            results.append(Result(method, "cat", seed, run, status))
    return results


def test_top_three_ranks_follow_metric_direction():
    values = {"a": [1, 3], "b": [4, 4], "c": [5, 7], "d": [8, 8]}
    psnr, mse = (build_metric_column(write_results(name, values), name) for name in ("psnr", "mse"))
    assert [cell.rank for cell in psnr.values()] == [0, 3, 2, 1]
    assert [cell.rank for cell in mse.values()] == [1, 2, 3, 0]
    assert psnr["a"].text == "2.00 ± 1.41"


def test_method_with_failed_runs_is_not_ranked():
    runs = write_results(
        "psnr", {"complete": [40, 20], "partial": [39, None], "unstable": [None, None]}
    )
    actual = [(cell.text, cell.rank) for cell in build_metric_column(runs, "psnr").values()]
    assert actual == [("30.00 ± 14.14", 1), ("39.00 (1 of 2)", 0), ("diverged", 0)]


def test_labels_are_escaped_in_csv_markdown_and_latex():
    name = r"=a|b & \input{c}_50% <i>"
    write_tables(name, write_results("psnr", {name: [-1.5], "[plain]": [-2.5]}), Path())
    with Path("results.csv").open() as file:
        first_row = next(csv.DictReader(file))
    assert (first_row["method"], first_row["psnr"]) == (f"'{name}", "-1.5")
    assert r"| =a\|b \& \\input{c}\_50% \<i\> | **-1.50** (1st)" in Path("results.md").read_text()
    latex = Path("results.tex").read_text()
    assert (
        r"=a\textbar{}b \& \textbackslash{}input\{c\}\_50\% \textless{}i\textgreater{} &" in latex
    )
    assert r"\input" not in latex
    assert "\n{[}plain{]} &" in latex
