"""Stages that hold other chains, and clipping."""

from dataclasses import replace

import numpy as np

from strainforge.codegen.passes import widths
from strainforge.codegen.program import Program
from strainforge.codegen.signal import INTEGER, Signal
from strainforge.codegen.stages.chain import emit, emit_chain
from strainforge.graph.ops import Array, Clip, LoadScaling, Parallel

_UNIT_REACH = 1.0001  # of an element of a unit vector, rounding included


@emit.register
def _parallel(op: Parallel, x: Signal, program: Program, slack: Array) -> Signal:
    a = program.arithmetic
    name = program.variable("joined", a.real, len(slack))
    limits, at = [], 0
    for branch in op.branches:
        size = widths(branch, len(x))[-1]
        program.statements.append("{")  # a block each, so that the branches share their stack
        y = emit_chain(branch, x, program, slack[at : at + size])
        a.leave(program, y, name, a.real, at)
        program.statements.append("}")
        limits.append(y.real_bounds())
        at += size
    return Signal.of(name, a.real, *np.hstack(limits))


@emit.register
def _load_scaling(op: LoadScaling, x: Signal, program: Program, slack: Array) -> Signal:
    a = program.arithmetic
    x = a.plain(program, x)
    scale = program.table("scale", a.real, op.scale, "Makes the largest trained load 1.")
    pattern = program.stage("pattern", x, a.real, len(x) + 1, scale=scale)
    reach = np.full(len(x), _UNIT_REACH)
    y = emit_chain(op.body, Signal.of(pattern, a.real, -reach, reach), program, slack)
    y = a.plain(program, y)
    name, load = program.variable("loaded", a.real, len(y)), f"{pattern}[{len(x)}]"
    program.each(len(y), f"{name}[{{i}}] = {load} == 0 ? 0 : {load} * {y.name}[{{i}}];")
    peak = y.peak * np.linalg.norm(x.peak * op.scale)
    return Signal.of(name, a.real, -peak, peak)


@emit.register
def _clip(op: Clip, x: Signal, program: Program, slack: Array) -> Signal:
    x = invertible(program, x)
    limit = 2**31 - 1 if x.ctype == INTEGER else 3e38
    low, high = np.sort(np.clip(([op.low, op.high] - x.offset) / x.gain, -limit, limit), axis=0)
    name = program.variable("clipped", x.ctype, len(x))
    value = f"{x.name}[{{i}}]"
    program.each(
        len(x),
        f"{name}[{{i}}] = {value} < {{low}} ? {{low}} : {value} > {{high}} ? {{high}} : {value};",
        low=(x.ctype, low),
        high=(x.ctype, high),
    )
    return replace(x, name=name, low=np.clip(x.low, low, high), high=np.clip(x.high, low, high))


def invertible(program: Program, x: Signal) -> Signal:
    """`x` with no gain of zero, so that a real limit can be turned into a stored one."""
    return x if x.gain.all() else program.arithmetic.plain(program, x)
