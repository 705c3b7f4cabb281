"""ANFIS training beside anfis-toolbox: CPU seconds to the same held-out error.

    python benchmarks/anfis_training.py

Both fit the same standardised rows on the same grid, by hybrid learning, on one thread. Each runs
for several numbers of epochs. The goal is within 1% of the least error that anfis-toolbox reaches,
and each side's time is that of its quickest run to meet the goal. The last two columns are
strainforge with its default of ten epochs. It takes about two minutes.
"""

import time
from pathlib import Path

import anfis_toolbox
import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from strainforge.models import ANFISRegressor

PANEL = Path(__file__).parents[1] / "host/strainforge_host/panel"
PEER_NAMES = {"trimf": "triangular", "gaussmf": "gaussian", "gbellmf": "bell"}


def panel():
    train, test = (
        np.loadtxt(PANEL / name, delimiter=",", skiprows=1) for name in ("train.csv", "unseen.csv")
    )
    noise = np.random.default_rng(0).normal(0, 2, (len(train), 6))
    return train[:, 2:8] + noise, train[:, 8], test[:, 2:8], test[:, 8]


def friedman(rows):
    return (
        *make_friedman1(rows, 5, noise=0.5, random_state=0),
        *make_friedman1(2000, 5, random_state=1),
    )


def measure(estimator, x, y, x_test, y_test):
    """Held-out RMSE and CPU seconds."""
    scale = StandardScaler().fit(x).transform
    start = time.process_time()
    estimator.fit(scale(x), (y - y.mean()) / y.std())
    seconds = time.process_time() - start
    predicted = estimator.predict(scale(x_test)).ravel() * y.std() + y.mean()
    return np.sqrt(np.mean((predicted - y_test) ** 2)), seconds


def main():
    cases = [
        *(("panel", panel(), 2, membership, (1, 3, 10)) for membership in PEER_NAMES),
        ("panel", panel(), 3, "trimf", (1, 3)),
        ("Friedman 1, 500 rows", friedman(500), 2, "gaussmf", (1, 3, 10, 100)),
        ("Friedman 1, 5000 rows", friedman(5000), 2, "gaussmf", (1, 3, 10)),
    ]
    table = Table("data", "rules", "type", "goal", "peer s", "s", "speed-up", "default RMSE", "s")
    for name, data, count, membership, epoch_counts in cases:
        settings = {"n_mfs": count, "mf_type": PEER_NAMES[membership]}
        peer = [anfis_toolbox.ANFISRegressor(**settings, epochs=n) for n in epoch_counts]
        ours = [ANFISRegressor(count, membership, max_iter=n) for n in (1, 2, 3, 5, 20, 10)]
        peer_runs, our_runs = ([measure(each, *data) for each in side] for side in (peer, ours))
        goal = 1.01 * min(peer_runs)[0]
        peer_seconds, seconds = (
            min((spent for error, spent in runs if error <= goal), default=np.nan)
            for runs in (peer_runs, our_runs)
        )
        figures = (goal, peer_seconds, seconds, peer_seconds / seconds, *our_runs[-1])
        table.add_row(name, str(ours[0].n_rules_), membership, *(f"{n:.3g}" for n in figures))
    Console(width=120).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
