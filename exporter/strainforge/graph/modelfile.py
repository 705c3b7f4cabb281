"""The .sfm file: a zip of model.json and .npy arrays. It holds no pickle and no code."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from strainforge.errors import StrainforgeError
from strainforge.files import replacing
from strainforge.graph.envelope import Envelope, Patterns
from strainforge.graph.fuzzy import FuzzyRules, Membership
from strainforge.graph.kernels import KernelSum
from strainforge.graph.model import Model, UpperBound
from strainforge.graph.ops import Activation, Affine, Clip, Frozen, LoadScaling, Parallel
from strainforge.graph.trees import TreeSum

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 << 30

# These class and field names are the file format: renaming one takes a version and a migration.
_STORED: dict[str, type[Frozen]] = {
    stored.__name__: stored
    for stored in (
        *(Model, Envelope, Patterns, UpperBound, Membership),
        *(Affine, Activation, Clip, Parallel, LoadScaling, KernelSum, FuzzyRules, TreeSum),
    )
}


def save(model: Model, path: str | Path) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in _members(model).items():
            # ZipInfo's fixed date makes equal models equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def digest(model: Model) -> str:
    """Covers what a device computes, so that rewording a description keeps the hash."""
    members: dict[str, bytes] = {}
    computed = (model.ops, model.envelope, model.bound, model.inputs, model.outputs)
    content = json.dumps(_encode(computed, members)).encode() + b"".join(members.values())
    return hashlib.sha256(content).hexdigest()[:16]


def load(path: str | Path) -> Model:
    """Open a model file, or a MATLAB Sugeno .fis file."""
    path = Path(path)
    if path.suffix.lower() == ".fis":
        from strainforge.graph.fis import read_fis

        return read_fis(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except StrainforgeError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise StrainforgeError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except (zipfile.BadZipFile, zlib.error, *_MALFORMED) as error:
        raise StrainforgeError(
            f"{path} is cut short, damaged or not a strainforge model file. "
            "Copy it again, or make it anew with `strainforge train`."
        ) from error


_MALFORMED = (OSError, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError)


def _read(archive: zipfile.ZipFile, path: Path) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise StrainforgeError(f"{path} unpacks to over 2 GiB. Train a smaller model.")
    document = json.loads(archive.read("model.json"))
    if document["version"] > FORMAT_VERSION:
        raise StrainforgeError(
            f"{path} has format version {document['version']}, and this strainforge reads up to "
            f"{FORMAT_VERSION}. Upgrade strainforge."
        )
    model = _decode(document["model"], archive)
    model.evaluate(model.sample[:1])  # parts that do not fit together fail here, not in later use
    return model


def _members(model: Model) -> dict[str, bytes]:
    arrays: dict[str, bytes] = {}
    document = {"format": "strainforge", "version": FORMAT_VERSION, "model": _encode(model, arrays)}
    return {"model.json": json.dumps(document, indent=1).encode(), **arrays}


def _encode(value: Any, arrays: dict[str, bytes]) -> Any:
    if isinstance(value, np.ndarray):
        name, content = f"{len(arrays)}.npy", io.BytesIO()
        np.save(content, value, allow_pickle=False)
        arrays[name] = content.getvalue()
        return {"array": name}
    if isinstance(value, Frozen):
        parts = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value)}
        return {"type": type(value).__name__, **parts}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"json": value}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case {"array": name}:
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"json": content}:
            return content
        case {"type": name, **parts}:
            return _STORED[name](
                **{str(key): _decode(part, archive) for key, part in parts.items()}
            )
        case list():
            return tuple(_decode(item, archive) for item in value)
    return value
