"""Uploading by copying a file to the USB drive that a board pretends to be."""

import ctypes
import os
import string
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from strainforge.errors import StrainforgeError

MOUNT_ROOTS = (Path("/media"), Path("/run/media"), Path("/Volumes"))


def find_drives(label: str) -> list[Path]:
    """Mounted drives whose label starts with this pattern; a second board gets a suffix."""
    return sorted(path for path, name in _volumes() if fnmatch(name, f"{label}*") and _list(path))


def _volumes() -> Iterator[tuple[Path, str]]:
    if sys.platform == "win32":
        name = ctypes.create_unicode_buffer(64)
        for root in (f"{letter}:\\" for letter in string.ascii_uppercase):
            describe = ctypes.windll.kernel32.GetVolumeInformationW
            if describe(root, name, len(name), None, None, None, None, 0):
                yield Path(root), name.value
    for path in (path for mounts in MOUNT_ROOTS for path in _list(mounts)):
        yield path, path.name
        if not os.path.ismount(path):  # a user's folder of drives, as in /media/ada/MICROBIT
            yield from ((inner, inner.name) for inner in _list(path))


def _list(folder: Path) -> list[Path]:
    """Empty for a mount point that was left behind, and for another user's drives."""
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def copy_to_drive(file: Path, folder: Path) -> None:
    """Written in place and not renamed: the board programs each block as it arrives."""
    content, written = file.read_bytes(), False
    try:
        with (folder / file.name).open("wb") as copy:
            copy.write(content)
            copy.flush()
            written = True
            os.fsync(copy.fileno())
    except OSError as error:
        if not written:  # after the last block the board restarts, and its drive is gone
            raise StrainforgeError(
                f"Cannot copy {file.name} to {folder}: {error.strerror}. "
                "Plug the board in again, and check that this is its drive."
            ) from error


def complaint(drive: Path) -> str:
    """What an ST-LINK or DAPLink has to say about an upload that it turned down."""
    with suppress(OSError):
        return " ".join((drive / "FAIL.TXT").read_text(errors="replace").split())
    return ""
