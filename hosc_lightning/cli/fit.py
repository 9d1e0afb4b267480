"""``hosc-train fit``."""

from pathlib import Path

from hosc_lightning.api.run_fit import FitOptions, run_fit
from hosc_lightning.cli.arguments import split_flags
from hosc_lightning.config.resolution import resolve_config
from hosc_lightning.config.stored import StoredConfig
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.distributed import get_rank
from hosc_lightning.io.run import Run


def main(argv: list[str]) -> None:
    flags = split_flags(argv)
    paths = {key: Path(str(text)) for key, text in flags if key in ("out", "resume")}
    flags = [flag for flag in flags if flag[0] not in paths]
    resume = Run(paths["resume"]) if "resume" in paths else None
    if resume is None:
        config = resolve_config(flags)
    elif "out" in paths or "config" in dict(flags):
        raise UserError("--resume takes its config and directory from the run: omit the others")
    else:
        config = StoredConfig.read(resume).resolve_for_resume(flags)
    run = run_fit(config, FitOptions(paths.get("out"), resume, log_message=print))
    if get_rank() == 0:
        print("  ".join(f"{name} {value:.6g}" for name, value in run.metrics.items()))
        for path in sorted(run.path.glob("reconstruction.*")):
            print(f"Reconstruction: {path}")
        if run.report_path.exists():
            print(f"Report: {run.report_path}")
        print(f"Run directory: {run.path}")
