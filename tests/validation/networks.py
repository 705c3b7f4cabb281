"""Models that need no training."""

import numpy as np

from strainforge.graph.model import Model
from strainforge.graph.ops import Activation, Affine


def tanh_network(hidden=9, outputs=("ISF",)):
    """Six gauges in, with seeded random weights."""
    random = np.random.default_rng(0)
    ops = [
        Affine(random.normal(0, 0.01, (hidden, 6)), random.normal(0, 0.3, hidden)),
        Activation("tanh"),
        Affine(random.normal(0, 0.2, (len(outputs), hidden)), np.full(len(outputs), 0.3)),
    ]
    return Model.from_ops(
        ops,
        random.uniform(-100, 100, (200, 6)),
        inputs=[f"SG{number}" for number in range(1, 7)],
        outputs=outputs,
        description=f"tanh network 6-{hidden}-{len(outputs)}",
    )
