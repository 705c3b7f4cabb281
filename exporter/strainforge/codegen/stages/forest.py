"""The layout of a tree sum, and its leaves as integers."""

from typing import NamedTuple

import numpy as np

from strainforge.graph.ops import Array
from strainforge.graph.trees import LEAF, TreeSum


class Leaves(NamedTuple):
    """A tree sum is offset + step * (the sum of one row of `counts` from each tree)."""

    counts: Array  # (nodes, outputs)
    step: Array
    offset: Array
    peak: Array  # the largest sum


class Forest:
    """The nodes in depth-first order, so that a left child follows its parent."""

    def __init__(self, op: TreeSum) -> None:
        self.op, self.levels = op, []  # of splits, from the roots down
        nodes = op.roots
        while len(splits := nodes[op.feature[nodes] != LEAF]):
            self.levels.append(splits)
            nodes = np.concatenate([op.left[splits], op.right[splits]])
        self.below = self.totals(op.feature == LEAF) - 1  # splits in each node's subtree
        place, self.tree = np.full((2, len(op.feature)), -1)
        sizes = 2 * self.below[op.roots] + 1
        place[op.roots], self.tree[op.roots] = np.cumsum(sizes) - sizes, np.arange(len(sizes))
        for level in self.levels:
            left, right = op.left[level], op.right[level]
            place[left], place[right] = place[level] + 1, place[level] + 2 * self.below[left] + 2
            self.tree[left] = self.tree[right] = self.tree[level]
        order = np.argsort(place)[np.count_nonzero(place < 0) :]
        self.splits, self.leaves = order[self.below[order] > 0], order[self.below[order] == 0]

    def totals(self, at_leaves: np.ndarray) -> np.ndarray:
        """For each node, the sum of a count over the leaves beneath it."""
        totals = at_leaves.astype(np.int64)
        for level in self.levels[::-1]:
            totals[level] = totals[self.op.left[level]] + totals[self.op.right[level]]
        return totals

    def visits(self, x: Array) -> Array:
        """The share of the rows that passes through each node."""
        reached = np.concatenate([self.op.leaves(root, x) for root in self.op.roots])
        return self.totals(np.bincount(reached, minlength=len(self.tree))) / len(x)

    def integer_leaves(self, slack: Array) -> Leaves:
        tree, values = self.tree[self.leaves], self.op.value[self.leaves]
        starts = np.flatnonzero(np.diff(tree, prepend=-1))
        lowest = np.minimum.reduceat(values, starts)
        spans = np.maximum.reduceat(values, starts) - lowest
        # Half a step from every tree at once stays within the slack. Up to 16 bits are free.
        step = np.minimum(2 * slack / len(starts), spans.max(axis=0) / 0xFFFF)
        step = np.maximum(step, spans.sum(axis=0) / 2**30)
        step = np.where(step > 0, step, 1.0)
        counts = np.zeros_like(self.op.value)
        counts[self.leaves] = np.rint((values - lowest[tree]) / step)
        return Leaves(counts, step, lowest.sum(axis=0), np.rint(spans / step).sum(axis=0))
