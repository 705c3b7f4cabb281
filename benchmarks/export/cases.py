"""The data sets, the models fitted to them, and the speed-up that each family must show."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, NuSVR
from sklearn.tree import DecisionTreeRegressor

from strainforge.models import ANFISRegressor

ROOT = Path(__file__).parents[2]
PANEL = ROOT / "host/strainforge_host/panel"
MEASURED = ROOT.parent / "shared/data"  # other people's data, which is not in the repository
M4F, M0, A64 = "nucleo_f401re", "pico", "rpi64"

# Over the best correct alternative: in mean cycles on a Cortex-M, in instructions on AArch64.
KERNEL = {M4F: 4, M0: 50, A64: 4}
TANH = {M4F: 3, M0: 20, A64: 4}
RELU = {M4F: 2, M0: 15, A64: 4}
FEW_RULES = {M4F: 2, M0: 15}
MANY_RULES = {M4F: 8, M0: 50}
TREES = {M4F: 1.5, M0: 8}
FOLDED = {M4F: 1, M0: 3}


def _columns(path, names):
    table = np.genfromtxt(path, delimiter=",", names=True)
    return np.column_stack([table[name] for name in names])


def panel():
    gauges = [f"SG{i}" for i in range(1, 7)]
    train = _columns(PANEL / "train.csv", [*gauges, "ISF"])
    noisy = train[:, :-1] + np.random.default_rng(0).normal(0, 2, (len(train), 6))
    return noisy, train[:, -1], _columns(PANEL / "stream.csv", gauges)


def friedman():
    x, y = make_friedman1(1500, n_features=12, noise=0.3, random_state=0)
    return x[:1000], y[:1000], x[1000:]


def wing():
    gauges = ["SG3", "SG7", "SG9", "SG14", "SG20", "SG26"]
    train = _columns(MEASURED / "wing/train.csv", [*gauges, "SG1"])
    return train[:, :-1], train[:, -1], _columns(MEASURED / "wing/test.csv", gauges)


def turbine():
    names = ["uWind_80m", "LSSDW_Tq", "TT_ForeAft", "BL3_FlapMom", "TB_ForeAft"]
    table = _columns(MEASURED / "turbine/data_loads_means.csv", names)
    return table[:230, :-1], table[:230, -1], table[230:, :-1]


@dataclass(frozen=True)
class Case:
    name: str
    estimator: object
    floors: dict[str, float]
    data: Callable = panel  # gives training inputs, training target, test inputs
    every: int = 1  # train on every n-th row
    quick: bool = False

    @property
    def available(self):
        return self.data not in (wing, turbine) or MEASURED.is_dir()


def fit(case):
    """The fitted estimator, its training inputs, and other inputs to measure on."""
    x, y, test = case.data()
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return case.estimator.fit(x[:: case.every], y[:: case.every]), x, test


def scaled(regressor):
    pipeline = make_pipeline(StandardScaler(), regressor)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def _svr(**settings):
    return scaled(SVR(**{"C": 10, "epsilon": 0.03, **settings}))


def _gpr(length):
    return scaled(GaussianProcessRegressor(RBF(length), alpha=0.01, optimizer=None))


def _network(activation, *widths):
    solver = {"solver": "lbfgs", "max_iter": 300} if sum(widths) < 50 else {"max_iter": 100}
    return scaled(
        MLPRegressor(hidden_layer_sizes=widths, activation=activation, random_state=0, **solver)
    )


def _forest(trees, depth):
    return RandomForestRegressor(trees, max_depth=depth, random_state=0)


_BOOSTING = {"n_estimators": 100, "random_state": 0}

CASES = [
    Case("svr", _svr(epsilon=0.075), KERNEL, quick=True),
    Case("svr-small", _svr(epsilon=0.2), KERNEL),
    Case("svr-large", scaled(NuSVR(nu=0.75, C=3)), KERNEL),
    Case("svr-friedman", _svr(epsilon=0.1, gamma=0.03), KERNEL, friedman),
    Case("svr-wing", _svr(C=1, epsilon=0.1), KERNEL, wing),
    Case("svr-turbine", _svr(epsilon=0.05), KERNEL, turbine),
    Case("gpr", _gpr(1.5), KERNEL, every=6, quick=True),
    Case("gpr-turbine", _gpr(2.0), KERNEL, turbine),
    Case("tanh", _network("tanh", 9), TANH, quick=True),
    Case("tanh-wide", _network("tanh", 50), TANH),
    Case("tanh-deep", _network("tanh", 32, 32), TANH),
    Case("tanh-friedman", _network("tanh", 20), TANH, friedman),
    Case("tanh-wing", _network("tanh", 9), TANH, wing),
    Case("relu", _network("relu", 32, 16), RELU, quick=True),
    Case("relu-wide", _network("relu", 100), RELU),
    Case("relu-deep", _network("relu", 100, 100, 100), RELU),
    Case("relu-turbine", _network("relu", 16), RELU, turbine),
    Case("anfis-64", ANFISRegressor(2, max_iter=3), FEW_RULES, quick=True),
    Case("anfis-729", ANFISRegressor(3, max_iter=1), MANY_RULES, quick=True),
    Case("anfis-64-gauss", ANFISRegressor(2, "gaussmf", max_iter=3), FEW_RULES),
    Case("anfis-64-wing", ANFISRegressor(2, max_iter=3), FEW_RULES, wing),
    Case("tree", DecisionTreeRegressor(max_depth=9, random_state=0), TREES),
    Case("forest", _forest(10, 6), TREES, quick=True),
    Case("forest-large", _forest(30, 8), TREES),
    Case("forest-friedman", _forest(8, 7), TREES, friedman),
    Case("boosting", GradientBoostingRegressor(**_BOOSTING), TREES, quick=True),
    Case("boosting-turbine", GradientBoostingRegressor(**_BOOSTING), TREES, turbine),
    Case("linear", _svr(kernel="linear", C=0.1), FOLDED, every=8, quick=True),
    Case("linear-friedman", _svr(kernel="linear", C=0.1), FOLDED, friedman, every=8),
    Case("quadratic", _svr(kernel="poly", degree=2, coef0=1, C=1), FOLDED, every=8, quick=True),
    Case("cubic", _svr(kernel="poly", degree=3, coef0=1, C=1), FOLDED, every=8),
    Case("quadratic-turbine", _svr(kernel="poly", degree=2, coef0=1, C=1), FOLDED, turbine),
]
