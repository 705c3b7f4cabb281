"""Which rows to hold out. Neighbouring rows are near copies, so rows are never shuffled."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainforge.errors import StrainforgeError

Rows = NDArray[np.intp]
Split = tuple[Rows, Rows]  # rows to fit on, rows held out

BLOCKS = 25
FOLDS = 5


def contiguous_blocks(n_rows: int, blocks: int = BLOCKS) -> Rows:
    """A group number for each row of a table that has no groups of its own."""
    return np.arange(n_rows) * min(blocks, n_rows) // max(n_rows, 1)


def held_out_splits(groups: ArrayLike, folds: int = FOLDS) -> list[Split]:
    """Hold out every group once. Groups are dealt in turn, so each fold spans the whole table."""
    fold = _numbered(groups) % folds
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def repeated_splits(groups: ArrayLike, repeats: int, seed: int, share: float = 0.3) -> list[Split]:
    """Hold out a random `share` of the groups, `repeats` times over."""
    number = _numbered(groups)
    count = number.max() + 1
    size = np.clip(round(share * count), 1, count - 1)
    rng = np.random.default_rng(seed)
    masks = [np.isin(number, rng.choice(count, size, replace=False)) for _ in range(repeats)]
    return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]


def _numbered(groups: ArrayLike) -> Rows:
    """Groups numbered in the order in which they first appear."""
    _, first, number = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
    if len(first) < 2:
        raise StrainforgeError(
            "All rows are in one group, so none can be held out. "
            "Group by a column with two or more values, or leave --group out."
        )
    return first.argsort().argsort()[number]
