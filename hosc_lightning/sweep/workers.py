"""A pool of long-lived worker processes, each of which runs one job at a time."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from tqdm import tqdm

from hosc_lightning.contracts.errors import InterruptedRunError
from hosc_lightning.sweep.jobs import Job, JobResult

_VISIBLE_DEVICES_VARIABLE = "CUDA_VISIBLE_DEVICES"


class _Worker:
    """A process and its current job. ``gpu_id`` is the only GPU that is visible to it."""

    job: Job

    def __init__(self, gpu_id: str | None) -> None:
        # Neither CUDA nor OpenMP is fork-safe.
        context = multiprocessing.get_context("spawn")
        self.gpu_id, (self.connection, child_connection) = gpu_id, context.Pipe()
        self.process = context.Process(target=_serve_jobs, args=(child_connection,))
        with _set_visible_devices(gpu_id):
            self.process.start()
        child_connection.close()

    def submit_job(self, job: Job) -> None:
        self.job = job
        with suppress(OSError):  # If the process has exited, receive_result reports the crash.
            self.connection.send(job)

    def receive_result(self) -> JobResult:
        with suppress(EOFError, OSError):
            if self.connection.poll():
                return self.connection.recv()
        self.process.join()
        exit_code = self.process.exitcode or 0
        cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit status {exit_code}"
        return JobResult("crashed", f"the worker process exited: {cause}", is_worker_usable=False)


def run_jobs(
    jobs: Sequence[Job], worker_count: int, gpu_ids: Sequence[str]
) -> Generator[tuple[Job, JobResult]]:
    """Run ``jobs``, and yield each with its result in order of completion.

    Workers are assigned to ``gpu_ids`` round-robin. If ``worker_count`` is 0, the jobs run in this
    process.
    """
    if worker_count == 0:
        from hosc_lightning.sweep.trial import run_job

        yield from ((job, run_job(job)) for job in jobs)
        return
    pending_jobs, workers, closed_workers = deque(jobs), list[_Worker](), list[_Worker]()
    try:
        for index in range(min(worker_count, len(jobs))):
            workers.append(_Worker(gpu_ids[index % len(gpu_ids)] if gpu_ids else None))
            workers[-1].submit_job(pending_jobs.popleft())
        while workers:
            workers_by_handle: dict[Any, _Worker] = {
                handle: worker
                for worker in workers
                for handle in (worker.connection, worker.process.sentinel)
            }
            worker = workers_by_handle[wait(list(workers_by_handle))[0]]
            job, result = worker.job, worker.receive_result()
            if not pending_jobs or not result.is_worker_usable:
                workers.remove(worker)
                closed_workers.append(worker)
                worker.connection.close()
                if pending_jobs:
                    workers.append(worker := _Worker(worker.gpu_id))
            if pending_jobs:
                worker.submit_job(pending_jobs.popleft())
            yield job, result
    finally:
        for worker in workers:
            worker.connection.close()
            worker.process.terminate()  # On SIGTERM, a run that is training saves a checkpoint.
        for worker in (*workers, *closed_workers):
            worker.process.join()


@contextmanager
def _set_visible_devices(gpu_id: str | None) -> Iterator[None]:
    """Set the variable for a child to inherit, since its imports may already count the GPUs."""
    previous_value = os.environ.get(_VISIBLE_DEVICES_VARIABLE)
    try:
        if gpu_id is not None:
            os.environ[_VISIBLE_DEVICES_VARIABLE] = gpu_id
        yield
    finally:
        if previous_value is None:
            os.environ.pop(_VISIBLE_DEVICES_VARIABLE, None)
        else:
            os.environ[_VISIBLE_DEVICES_VARIABLE] = previous_value


def _serve_jobs(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent forwards SIGINT as SIGTERM.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from hosc_lightning.sweep.trial import release_memory, run_job

    tqdm.set_lock(threading.RLock())  # The default is a semaphore, which a killed sweep would leak.
    gc.freeze()  # Scanning the libraries' objects in each collection takes longer than a short run.
    with suppress(EOFError, ConnectionError, InterruptedRunError, KeyboardInterrupt):
        while True:
            connection.send(run_job(connection.recv()))
            release_memory()
    gc.unfreeze()  # Otherwise Triton reports its objects as leaked.


def _exit_with_parent() -> None:
    """An orphaned worker would keep its run directory locked, and block the resumed sweep."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
