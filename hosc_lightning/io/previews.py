"""``previews.zip``: a run's reconstruction and reference, in formats that browsers display."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hosc_lightning.io.atomic import atomic_write

# All error maps use this colormap over this range, on a log scale, so that they are comparable.
ERROR_COLORMAP = ("#000004", "#420a68", "#932667", "#dd513a", "#fca50a", "#fcffa4")
ERROR_RANGE = (0.001, 0.3)
MEDIA_TYPES = {"png": "image/png", "wav": "audio/wav", "mp4": "video/mp4"}


@dataclass(frozen=True)
class Preview:
    """One visualisation of a reconstruction.

    Attributes:
        title: The heading in a report.
        format: The format of all ``files``.
        files: Contents by role: ``reference``, ``result`` and ``error``, or one ``together`` video.
        caption: The explanatory text in a report.
        error_range: The errors at the ends of ``ERROR_COLORMAP``, if there is an error map.
    """

    title: str
    format: Literal["png", "wav", "mp4"]
    files: dict[str, bytes]
    caption: str = ""
    error_range: Sequence[float] | None = None


def write_previews(previews: Sequence[Preview], path: Path) -> None:
    with atomic_write(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        entries = []
        for index, preview in enumerate(previews):
            names = {role: f"{index}-{role}.{preview.format}" for role in preview.files}
            for role, content in preview.files.items():
                archive.writestr(names[role], content)
            entries.append(vars(preview) | {"files": names})
        archive.writestr("index.json", json.dumps(entries))


def read_previews(path: Path) -> list[Preview]:
    """Return the previews in ``path``, or an empty list if it is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            previews = []
            for entry in json.loads(archive.read("index.json")):
                files = {role: archive.read(name) for role, name in entry.pop("files").items()}
                previews.append(Preview(**entry, files=files))
    except OSError, zipfile.BadZipFile, KeyError, ValueError, TypeError:
        return []
    return [preview for preview in previews if preview.format in MEDIA_TYPES]
