"""Where strainforge's own files are, and how it writes its users' files."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from strainforge.errors import StrainforgeError

_PACKAGE = Path(__file__).parent
# A wheel carries boards/ and firmware/ inside the package; a checkout has them at its root.
_SHARE = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parents[1]
BOARDS_DIR = _SHARE / "boards"
FIRMWARE_DIR = _SHARE / "firmware"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a draft to write to, which becomes `path` only if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise StrainforgeError(f"{path} is a folder. Give the name of a file to write.")
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        raise StrainforgeError(
            f"Cannot write {path}: {error.strerror}. Choose another place."
        ) from error
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def refuse_overwriting(
    outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]
) -> None:
    read = {Path(path).resolve() for path in inputs if path}
    for path in outputs:
        if path and Path(path).resolve() in read:
            raise StrainforgeError(f"{path} is also an input. Write the result to another file.")
