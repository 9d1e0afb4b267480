"""The audio task."""

from functools import cached_property
from pathlib import Path

from hosc_lightning.contracts.metadata import AudioMetadata
from hosc_lightning.contracts.signals import Audio
from hosc_lightning.evaluation.grid import AudioEvaluator
from hosc_lightning.evaluation.metrics.fidelity import compute_power, compute_snr
from hosc_lightning.evaluation.previews.audio import preview_audio
from hosc_lightning.io.media import write_audio
from hosc_lightning.io.previews import Preview
from hosc_lightning.tasks.grid import GridTask
from hosc_lightning.training.callbacks.step_loop import StepRecord


class AudioTask(GridTask):
    """Fits a field of time to audio."""

    signal_type = Audio
    evaluator_type = AudioEvaluator
    signal: Audio

    def compute_train_metrics(self, record: StepRecord) -> dict[str, float]:
        metrics = super().compute_train_metrics(record)
        return metrics and metrics | {"snr": compute_snr(self._signal_power, metrics["mse"])}

    @cached_property
    def _signal_power(self) -> float:
        return compute_power(self.signal)

    def write_reconstruction(self, reconstruction: Audio, directory: Path) -> Path:
        write_audio(reconstruction, path := directory / "reconstruction.wav")
        return path

    def make_previews(self, reconstruction: Audio) -> list[Preview]:
        return preview_audio(self.signal, reconstruction)

    def describe_signal(self) -> AudioMetadata:
        audio = self.signal
        return AudioMetadata(audio.shape, audio.bits, audio.sample_rate, audio.channel_mask)
