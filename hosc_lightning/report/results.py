"""The result of each run in a comparison, and a sweep's manifest, ``sweep.json``."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import write_text
from hosc_lightning.io.run import Run

Status = Literal["done", "pending", "missing", "diverged", "failed", "crashed"]

# A resumed sweep retries every other status. A diverged run would diverge again.
FINAL_STATUSES = ("done", "diverged")


@dataclass(frozen=True)
class Result:
    """A run's labels in a comparison, and its status.

    Attributes:
        method: The label of its table row.
        signal: The label of its table column.
        seed: Its seed, if the comparison distinguishes seeds.
        run: The run directory.
        status: ``done`` if the directory has ``metrics.json``.
        message: The error message of a run that did not finish.
    """

    method: str
    signal: str
    seed: int | None
    run: Run
    status: Status = "done"
    message: str = ""

    @property
    def label(self) -> str:
        seed = "" if self.seed is None else f"seed {self.seed}"
        return ", ".join(part for part in (self.method, self.signal, seed) if part)

    @cached_property
    def metrics(self) -> dict[str, float]:
        try:
            return self.run.metrics if self.status == "done" else {}
        except ValueError as error:
            raise UserError(f"{self.run.metrics_path} is damaged: {error}") from error


@dataclass
class TrialRecord:
    """A trial's entry in ``sweep.json``, whose keys are these field names.

    ``settings`` has every setting that determines the result, and ``note`` is the error message.
    """

    method: str
    signal: str
    seed: int | None
    settings: dict[str, Any]
    status: Status = "pending"
    note: str = ""


@dataclass
class SweepManifest:
    """The content of ``sweep.json``, whose keys are the field names other than ``path``.

    Attributes:
        path: The sweep directory.
        title: The sweep's title.
        threads: The thread count of each run. Rounding depends on it, so resuming keeps it.
        sharing: The mean number of runs per compilation. Resuming keeps it too.
        shown: The names of the runs in the tables, in order.
        records: Every trial that was ever requested in this directory, keyed by run name.
    """

    path: Path
    title: str = ""
    threads: int = 1
    sharing: float = 1
    shown: list[str] = field(default_factory=list)
    records: dict[str, TrialRecord] = field(default_factory=dict)

    FILE_NAME = "sweep.json"

    @classmethod
    def read(cls, directory: Path) -> Self:
        try:
            stored = json.loads((directory / cls.FILE_NAME).read_text())
            records = {name: TrialRecord(**entry) for name, entry in stored.pop("records").items()}
            return cls(directory, **stored, records=records)
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise UserError(f"cannot read {directory / cls.FILE_NAME}: {error}") from error

    def write(self) -> None:
        stored = {name: value for name, value in asdict(self).items() if name != "path"}
        write_text(json.dumps(stored, indent=1) + "\n", self.path / self.FILE_NAME)

    def get_run(self, name: str) -> Run:
        return Run(self.path / "runs" / name)

    def get_result(self, name: str) -> Result:
        """Return the result of the run ``name``.

        The run directory takes precedence over the record, since the sweep can be killed after a
        run finishes and before its record is written.
        """
        record, run = self.records[name], self.get_run(name)
        if run.metrics_path.exists():
            return Result(record.method, record.signal, record.seed, run)
        status: Status = "pending" if record.status == "done" else record.status
        return Result(record.method, record.signal, record.seed, run, status, record.note)

    def list_results(self) -> list[Result]:
        return [self.get_result(name) for name in self.shown]
