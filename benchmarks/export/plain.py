"""Plain float32 C over libm, as a good engineer writes it.

Neighbouring affine maps are merged, linear and polynomial kernels are multiplied out, sizes are
constants, and tables are const. Where two styles are common, both are offered.
"""

from collections import Counter
from functools import singledispatch
from math import factorial, prod

import numpy as np

from strainforge.graph.fuzzy import FuzzyRules
from strainforge.graph.kernels import KernelSum
from strainforge.graph.ops import Activation, Affine
from strainforge.graph.trees import LEAF, TreeSum

_ACTIVATIONS = {"tanh": "tanhf({0})", "relu": "{0} > 0.0f ? {0} : 0.0f"}


def sources(model):
    """{label: C text}. The second style unrolls matrix rows, and skips rules that do not fire."""
    ops = _merged(model.ops)
    simple, tuned = _function(ops, model, tuned=False), _function(ops, model, tuned=True)
    return {"plain C": simple} | ({"plain C, tuned": tuned} if tuned != simple else {})


def number(value):
    return np.format_float_scientific(np.float32(value), trim="0") + "f"


def entry_point(body, head=""):
    return (
        f"#include <math.h>\n{head}\n"
        f"void isf_predict_unchecked(const float *in, float *out)\n{{\n{body}\n}}\n"
    )


def _function(ops, model, tuned):
    lines, x, values = [], "in", model.sample[:1]
    for index, op in enumerate(ops):
        y, values = f"v{index}", op(values)
        lines += [f"float {y}[{values.shape[1]}];", f"{{\n{_code(op, x, y, tuned)}\n}}"]
        x = y
    return entry_point("\n".join([*lines, f"out[0] = {x}[0];"]))


def _merged(ops):
    """Fold every affine map into its neighbour, where the neighbour can take it."""
    merged = []
    for op in ops:
        last = merged[-1] if merged else None
        if isinstance(last, Affine) and isinstance(op, Affine):
            merged[-1] = last.then(op)
        elif isinstance(last, Affine) and getattr(op, "kernel", "") == "polynomial":
            centres = np.column_stack(
                [op.centres @ last.weights, op.centres @ last.bias + op.offset]
            )
            merged[-1] = _Polynomial(centres, op.weights[:, 0], int(op.power))
        elif isinstance(last, _Polynomial) and isinstance(op, Affine):
            last.weights, last.bias = last.weights * op.weights[0, 0], op([[last.bias]])[0, 0]
        else:
            merged.append(op)
    return merged


class _Polynomial:
    """bias + the sum of weight * (centre · [x, 1]) ** degree."""

    def __init__(self, centres, weights, degree):
        self.centres, self.weights, self.degree, self.bias = centres, weights, degree, 0.0

    def __call__(self, x):
        dots = x @ self.centres[:, :-1].T + self.centres[:, -1]
        return (dots**self.degree @ self.weights + self.bias)[:, None]

    def coefficient(self, inputs):
        factors = [*inputs, *[-1] * (self.degree - len(inputs))]
        orders = factorial(self.degree) / prod(map(factorial, Counter(factors).values()))
        return orders * self.weights @ self.centres[:, factors].prod(axis=1) + self.bias * (
            not inputs
        )


def _table(name, values, kind="float"):
    def nested(part):
        if part.ndim:
            return "{" + ", ".join(map(nested, part)) + "}"
        return number(part) if kind == "float" else str(part)

    values = np.asarray(values)
    return (
        f"static const {kind} {name}{''.join(f'[{n}]' for n in values.shape)} = {nested(values)};"
    )


@singledispatch
def _code(op, x, y, tuned):
    """Statements that compute the array named y from the one named x."""
    raise NotImplementedError(f"No plain C for {type(op).__name__}")


@_code.register
def _affine(op: Affine, x, y, tuned):
    rows, columns = op.weights.shape
    if op.is_diagonal:
        return "\n".join(
            f"{y}[{i}] = {x}[{i}] * {number(gain)}" + (f" + {number(bias)};" if bias else ";")
            for i, (gain, bias) in enumerate(zip(np.diag(op.weights), op.bias, strict=True))
        )
    # Four rows at a time, as CMSIS-DSP's arm_mat_vec_mult_f32 does, reads each input once.
    blocked = rows // 4 * 4 if tuned else 0
    loops = [
        f"""for (int i = {start}; i < {end}; i += {step}) {{
            {" ".join(f"float s{k} = b[i + {k}];" for k in range(step))}
            for (int j = 0; j < {columns}; j++) {{
                {" ".join(f"s{k} += w[i + {k}][j] * {x}[j];" for k in range(step))}
            }}
            {" ".join(f"{y}[i + {k}] = s{k};" for k in range(step))}
        }}"""
        for start, end, step in ((0, blocked, 4), (blocked, rows, 1))
        if start < end
    ]
    return "\n".join([_table("w", op.weights), _table("b", op.bias), *loops])


@_code.register
def _activation(op: Activation, x, y, tuned):
    value = _ACTIVATIONS[op.function].format(f"{x}[i]")
    return f"for (unsigned i = 0; i < sizeof {y} / sizeof *{y}; i++) {y}[i] = {value};"


@_code.register
def _gaussian_sum(op: KernelSum, x, y, tuned):
    assert op.kernel == "gaussian"
    count, columns = op.centres.shape
    return f"""{_table("centres", op.centres)}
        {_table("weights", op.weights[:, 0])}
        float sum = 0.0f;
        for (int i = 0; i < {count}; i++) {{
            float squared = 0.0f;
            for (int j = 0; j < {columns}; j++) {{
                float difference = {x}[j] - centres[i][j];
                squared += difference * difference;
            }}
            sum += weights[i] * expf(-0.5f * squared);
        }}
        {y}[0] = sum;"""


@_code.register
def _polynomial(op: _Polynomial, x, y, tuned):
    def horner(inputs):
        following = range(inputs[-1] if inputs else 0, op.centres.shape[1] - 1)
        terms = [number(op.coefficient(inputs))]
        if len(inputs) < op.degree:
            terms += [f"{x}[{j}] * ({horner((*inputs, j))})" for j in following]
        return " + ".join(terms)

    return f"{y}[0] = {horner(())};"


def _triangle(u, a, b, c):
    rise = f"({u} - {number(a)}) * {number(1 / (b - a))}" if a < b else "1.0f"
    fall = f"({number(c)} - {u}) * {number(1 / (c - b))}" if b < c else "1.0f"
    return f"{u} < {number(a)} || {u} > {number(c)} ? 0.0f : {u} < {number(b)} ? {rise} : {fall}"


def _bell(u, sigma, centre):
    distance = f"({u} - {number(centre)})"
    return f"expf({distance} * {distance} * {number(-0.5 / sigma**2)})"


@_code.register
def _rules(op: FuzzyRules, x, y, tuned):
    count, columns = op.antecedents.shape
    shapes = {"trimf": _triangle, "gaussmf": _bell}
    lines = [f"float degree[{columns}][{max(map(len, op.memberships))}], held;"]
    for j, memberships in enumerate(op.memberships):
        lines.append(f"held = {x}[{j}];")
        for sign, limit in (("<", op.low[j]), (">", op.high[j])):
            if np.isfinite(limit):
                lines.append(f"if (held {sign} {number(limit)}) held = {number(limit)};")
        lines += [
            f"degree[{j}][{k}] = {shapes[membership.shape]('held', *membership.parameters)};"
            for k, membership in enumerate(memberships)
        ]
    return (
        "\n".join(lines)
        + f"""
        {_table("chosen", op.antecedents, "unsigned char")}
        {_table("consequents", op.consequents)}
        float sum = 0.0f, fired = 0.0f;
        for (int i = 0; i < {count}; i++) {{
            float strength = degree[0][chosen[i][0]], value = consequents[i][{columns}];
            for (int j = 1; j < {columns}; j++) strength *= degree[j][chosen[i][j]];
            {"if (strength == 0.0f) continue;" if tuned else ""}
            for (int j = 0; j < {columns}; j++) value += consequents[i][j] * {x}[j];
            sum += strength * value;
            fired += strength;
        }}
        {y}[0] = sum / fired;"""
    )


@_code.register
def _trees(op: TreeSum, x, y, tuned):
    nearest = op.threshold.astype(np.float32)
    below = np.where(nearest > op.threshold, np.nextafter(nearest, -np.inf), nearest)

    def branch(node):
        if op.feature[node] == LEAF:
            return f"leaf = {number(op.value[node, 0])};"
        test = f"{x}[{op.feature[node]}] <= {number(below[node])}"
        return f"if ({test}) {{ {branch(op.left[node])} }}\nelse {{ {branch(op.right[node])} }}"

    trees = [f"{branch(root)}\nsum {'+=' if i else '='} leaf;" for i, root in enumerate(op.roots)]
    return "\n".join(["float sum, leaf;", *trees, f"{y}[0] = sum;"])
