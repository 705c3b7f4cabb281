"""Tree sums: branches where they fit the flash, and a compact table where they do not."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from strainforge.codegen.ctext import UnsuitableError, literals
from strainforge.codegen.program import Program
from strainforge.codegen.signal import INTEGER, Signal
from strainforge.codegen.stages.chain import emit
from strainforge.codegen.thresholds import RawTreeSum, keys
from strainforge.graph.ops import Affine, Array
from strainforge.graph.trees import LEAF, TreeSum

Integers = NDArray[np.int64]

_DEEPEST_BRANCHES = 60  # C99 promises 127 nested blocks, and an if with its braces is two
_MOST_BRANCHES = 12_000  # splits; the compiler's time grows faster than their number
_BRANCH_BYTES = (12, 8)  # for a split, and for each output of a leaf
_LARGEST_RANK = 255  # the most that a compare instruction can hold
_SEARCH_STEP_COST = 3  # in comparisons made cheaper


class _Forest:
    """The nodes in depth-first order, so that a left child follows its parent."""

    def __init__(self, op: TreeSum) -> None:
        levels = [op.roots]
        while len(splits := levels[-1][op.feature[levels[-1]] != LEAF]):
            levels.append(np.concatenate([op.left[splits], op.right[splits]]))
        levels = [level[op.feature[level] != LEAF] for level in levels]
        below = np.zeros(len(op.feature), np.int64)  # splits in each node's subtree
        for level in levels[::-1]:
            below[level] = 1 + below[op.left[level]] + below[op.right[level]]
        place, tree = np.full((2, len(below)), -1)
        chance = np.ones(len(below))
        sizes = 2 * below[op.roots] + 1
        place[op.roots], tree[op.roots] = np.cumsum(sizes) - sizes, np.arange(len(sizes))
        for level in levels:
            left, right = op.left[level], op.right[level]
            place[left], place[right] = place[level] + 1, place[level] + 2 * below[left] + 2
            tree[left] = tree[right] = tree[level]
            chance[left] = chance[right] = chance[level] / 2
        order = np.argsort(place)[np.count_nonzero(place < 0) :]
        self.splits, self.leaves = order[below[order] > 0], order[below[order] == 0]
        self.depth, self.below, self.tree, self.chance = len(levels) - 1, below, tree, chance


@emit.register
def _tree_sum(op: TreeSum, x: Signal, program: Program, slack: Array) -> Signal:
    raw = isinstance(op, RawTreeSum)
    if not raw and program.arithmetic.ctype != "double":
        raise UnsuitableError("decisions on computed values are exact only in double")
    if not raw:
        x = program.arithmetic.plain(program, x)
    forest = _Forest(op)
    counts, step, offset, peak = _integer_leaves(op, forest, slack)
    limits = keys(op.threshold) if raw else op.threshold
    context = {"raw": raw, "key": INTEGER if raw else "double", "outputs": len(step)}
    size = len(forest.splits) * (_BRANCH_BYTES[0] + _BRANCH_BYTES[1] * len(step))
    fits = size <= program.flash_bytes / 2 and len(forest.splits) <= _MOST_BRANCHES
    if not len(forest.splits):
        return emit(Affine(np.zeros((len(step), len(x))), offset), x, program, slack)
    if fits and forest.depth <= _DEEPEST_BRANCHES:
        name = _branches(op, forest, limits, counts, x, program, context)
    else:
        name = _table(op, forest, limits, counts, x, program, context)
    return Signal.of(name, INTEGER, 0 * peak, peak, step, offset)


def _integer_leaves(
    op: TreeSum, forest: _Forest, slack: Array
) -> tuple[Array, Array, Array, Array]:
    """Leaves as counts above each tree's lowest; a count's value; the offset; the largest sum."""
    tree = forest.tree[forest.leaves]
    starts = np.flatnonzero(np.diff(tree, prepend=-1))
    values = op.value[forest.leaves]
    lowest = np.minimum.reduceat(values, starts)
    spans = np.maximum.reduceat(values, starts) - lowest
    # Half a step from every tree at once stays within the slack. Up to 16 bits are free.
    step = np.minimum(2 * slack / len(starts), spans.max(axis=0) / 0xFFFF)
    step = np.maximum(step, spans.sum(axis=0) / 2**30)
    step = np.where(step > 0, step, 1.0)
    counts = np.zeros_like(op.value)
    counts[forest.leaves] = np.rint((values - lowest[tree]) / step)
    return counts, step, lowest.sum(axis=0), np.rint(spans / step).sum(axis=0)


def _branches(
    op: TreeSum,
    forest: _Forest,
    limits: Array,
    counts: Array,
    x: Signal,
    program: Program,
    context: dict,
) -> str:
    limits, searches = limits.copy(), {}
    used = np.unique(op.feature[forest.splits]).tolist()
    for i in used if context["raw"] else ():
        nodes = forest.splits[op.feature[forest.splits] == i]
        sorted_limits, ranks = np.unique(limits[nodes], return_inverse=True)
        halves = list(_halves(len(sorted_limits) + 1))
        visits = forest.chance[nodes].sum()
        if len(sorted_limits) <= _LARGEST_RANK and visits > _SEARCH_STEP_COST * len(halves):
            limits[nodes] = ranks
            meaning = f"The thresholds on input {i}, as keys in rising order."
            searches[i] = program.table("thresholds", INTEGER, sorted_limits, meaning), halves
    words = dict(
        zip(forest.splits.tolist(), literals(limits[forest.splits], context["key"]), strict=True)
    )

    def lines(node: int) -> Iterator[str]:
        if op.feature[node] == LEAF:
            yield from (f"sum{k} += {int(count)};" for k, count in enumerate(counts[node]) if count)
            return
        yield f"if (key{op.feature[node]} <= {words[node]}) {{"
        yield from lines(op.left[node])
        yield "} else {"
        yield from lines(op.right[node])
        yield "}"

    trees = ["\n".join(lines(root)) for root in op.roots if op.feature[root] != LEAF]
    context |= {"trees": trees, "used": used, "searches": searches}
    return program.stage("branches", x, INTEGER, context["outputs"], **context)


def _halves(size: int) -> Iterator[int]:
    """The strides of a binary search that takes the same steps for every key."""
    while size > 1:
        yield size // 2
        size -= size // 2


def _table(
    op: TreeSum,
    forest: _Forest,
    limits: Array,
    counts: Array,
    x: Signal,
    program: Program,
    context: dict,
) -> str:
    bits = (len(x) - 1).bit_length()
    links = forest.below[op.left[forest.splits]] << bits | op.feature[forest.splits]
    sizes, leaves = forest.below[op.roots], counts[forest.leaves].ravel()
    tables = {
        "thresholds": (context["key"], limits[forest.splits], "For each split, depth first."),
        "links": (_unsigned(links), links, f"Splits to its left << {bits} | the input it reads."),
        "leaves": (_unsigned(leaves), leaves, "Each tree's leaves, from left to right."),
        "sizes": (_unsigned(sizes), sizes, "The number of splits in each tree."),
    }
    context |= {stem: program.table(stem, *table) for stem, table in tables.items()}
    return program.stage(
        "forest", x, INTEGER, context["outputs"], bits=bits, trees=len(sizes), **context
    )


def _unsigned(values: Array | Integers) -> str:
    return next(f"uint{bits}_t" for bits in (8, 16, 32) if values.max() < 2**bits)
