"""Writes the files that the guest hands back."""

from __future__ import annotations

import io
import tarfile
from pathlib import Path, PurePosixPath

from .errors import EmulatorError


def unpack(archive: bytes, outputs: list[Path]) -> set[Path]:
    """Write the archive's entry n to outputs[n]; return the outputs that were there."""
    found = set()
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for member in tar:
                parts = PurePosixPath(member.name).parts
                if not parts or ".." in parts:
                    continue
                output = outputs[int(parts[0])]
                found.add(output)
                target = output.joinpath(*parts[1:])
                if member.isdir():
                    target.mkdir(exist_ok=True)
                elif (content := tar.extractfile(member)) is not None:
                    target.write_bytes(content.read())
    except tarfile.TarError as error:
        raise EmulatorError(f"the guest did not hand its files back: {error}") from error
    return found
