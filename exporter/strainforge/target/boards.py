"""Boards, read from PlatformIO board manifests that carry a "strainforge" section."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from strainforge.errors import StrainforgeError
from strainforge.files import BOARDS_DIR
from strainforge.target.cores import CORES, Core

DEFAULT_BOARD = "nucleo_f401re"


@dataclass(frozen=True)
class Board:
    id: str  # the manifest's file name without .json
    name: str
    core: Core
    clock_hz: int  # 0 if not known
    flash_bytes: int
    ram_bytes: int
    port: str  # a folder of firmware/ports
    path: Path = field(repr=False)
    manifest: dict[str, Any] = field(repr=False, compare=False)

    @property
    def linux(self) -> bool:
        """True if the firmware is a program under an operating system, as on a Pi or `native`."""
        return self.port == "linux"


def board_ids() -> list[str]:
    return sorted(path.stem for path in BOARDS_DIR.glob("*.json"))


def list_boards() -> list[Board]:
    return [load_board(board_id) for board_id in board_ids()]


def load_board(board: str | Path | Board) -> Board:
    """The board with this id, or the one described by this JSON file."""
    if isinstance(board, Board):
        return board
    path = _manifest_path(board)
    try:
        manifest = json.loads(path.read_bytes())
    except OSError as error:
        raise StrainforgeError(
            f"Cannot read the board file {path}: {error.strerror}. Check its path."
        ) from error
    except ValueError as error:
        raise StrainforgeError(f"{path} is not valid JSON: {error}. Correct it.") from error
    facts = _Facts(path, manifest)
    core = CORES[facts.one_of("build.cpu", CORES)]
    return Board(
        id=path.stem,
        name=str(facts.get("name")),
        core=core,
        clock_hz=facts.number("build.f_cpu", least=0 if core.isa == "native" else 1),
        flash_bytes=facts.number("upload.maximum_size"),
        ram_bytes=facts.number("upload.maximum_ram_size"),
        port=str(facts.get("strainforge.port")),
        path=path.resolve(),
        manifest=manifest,
    )


def _manifest_path(board: str | Path) -> Path:
    ids, wanted = board_ids(), str(board).lower().replace("-", "_")
    if wanted in ids:
        return BOARDS_DIR / f"{wanted}.json"
    if wanted.endswith(".json"):
        return Path(board)
    guess = "".join(f" Did you mean {near}?" for near in get_close_matches(wanted, ids, 1))
    raise StrainforgeError(
        f"There is no board {str(board)!r}.{guess} "
        f"Choose one of {', '.join(ids)}, or give the path of your own .json file."
    )


@dataclass(frozen=True)
class _Facts:
    """Reads dotted keys from a manifest, and names the file and the key when one is wrong."""

    path: Path
    manifest: Any

    def get(self, key: str) -> Any:
        value = self.manifest
        for part in key.split("."):
            if not isinstance(value, dict) or part not in value:
                raise StrainforgeError(
                    f'{self.path} has no "{key}". '
                    f"Start from a copy of the nearest board in {BOARDS_DIR}."
                )
            value = value[part]
        return value

    def one_of(self, key: str, choices: Collection[str]) -> str:
        value = str(self.get(key))
        if value not in choices:
            raise self._wrong(key, f"one of {', '.join(choices)}")
        return value

    def number(self, key: str, least: int = 1) -> int:
        digits = re.fullmatch(r"([0-9]{1,10})U?L?", str(self.get(key)))  # as in "84000000L"
        if not digits or not least <= int(digits[1]) < 2**32:
            raise self._wrong(key, f"a whole number from {least} to {2**32 - 1}")
        return int(digits[1])

    def _wrong(self, key: str, wanted: str) -> StrainforgeError:
        return StrainforgeError(f'{self.path}: "{key}" is {self.get(key)!r}. Make it {wanted}.')
