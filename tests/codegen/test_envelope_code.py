"""The device and Python must agree on the envelope for every reading, however near its edge."""

from dataclasses import replace

import numpy as np
import pytest

from strainforge import Model
from strainforge.codegen.exporting import compile_model
from strainforge.graph.envelope import Envelope, Patterns
from strainforge.graph.ops import Affine, LoadScaling


@pytest.mark.parametrize(("board", "inputs"), [("nucleo_f401re", 6), ("pico", 5), ("native", 33)])
def test_status_is_exact_on_the_edges_of_the_cones(board, inputs, on_core, sanitized):
    rng = np.random.default_rng(0)
    directions, across = np.linalg.qr(rng.normal(size=(7, inputs, 2))).Q.transpose(2, 0, 1)
    scale, angles = rng.uniform(0.1, 0.5, inputs), rng.uniform(0.03, 0.3, 7)
    chosen, size = rng.integers(7, size=5000), 10 ** rng.uniform(0.1, 7, (5000, 1))
    edge = np.arccos(np.cos(angles[chosen, None]) * np.sqrt(1 - size**-2))
    turn = edge + rng.normal(0, 1e-3, edge.shape)
    rows = size * (np.cos(turn) * directions[chosen] + np.sin(turn) * across[chosen]) / scale

    body = (Affine(np.ones((1, inputs)), [1.0]),)
    model = Model.from_ops([LoadScaling(scale / 100, body)], 100 * directions / scale)
    patterns = Patterns(scale, directions, angles, [np.inf] * 6 + [1e3 if inputs > 5 else np.inf])
    model = replace(model, envelope=Envelope.at_any_load(scale / 100, patterns))
    expected, export = model.status(rows), compile_model(model, board)
    assert 0.3 < np.mean(expected == 0) < 0.7
    np.testing.assert_array_equal(on_core(export, model, board, rows)[1], expected)
    np.testing.assert_array_equal(sanitized(export, rows)[1], expected)
