"""The load-proportional wrapper and the sparse kernel model."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import strainforge
from strainforge.codegen.exporting import compile_model
from strainforge.models import ANFISRegressor, LMNetworkRegressor
from strainforge.models.proportional import LoadProportionalRegressor
from strainforge.models.sparse_kernel import SparseKernelRegressor


@parametrize_with_checks(
    [SparseKernelRegressor(8, max_iter=5, random_state=0), LoadProportionalRegressor(Ridge())]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_free_centres_find_the_bumps_that_made_the_data():
    x = np.random.default_rng(0).uniform(-3, 3, (600, 2))
    bumps = np.exp(-0.5 * np.sum((x[:, None] - [[1, 1], [-1, 0]]) ** 2, axis=2))
    y = bumps @ [2.0, -1.0] + 5
    fitted = SparseKernelRegressor(2, length_scale=0.5, max_iter=100, random_state=0).fit(x, y)
    assert fitted.predict(x) == pytest.approx(y, abs=1e-3)


@pytest.mark.parametrize(
    "body",
    [
        make_pipeline(StandardScaler(), SVR(C=10, epsilon=0.003)),
        GaussianProcessRegressor(alpha=1e-4, optimizer=None, normalize_y=True),  # takes no weights
        DecisionTreeRegressor(random_state=0),
        LMNetworkRegressor(6, max_iter=40, random_state=0),
        ANFISRegressor(),
        SparseKernelRegressor(random_state=0),
    ],
    ids=lambda body: type(body).__name__,
)
def test_any_family_extrapolates_a_proportional_law(body):
    x = np.random.default_rng(0).uniform(0, 100, (400, 2))
    x[0] = 0
    law = np.hypot(x[:, 0], 2 * x[:, 1]) / 200
    estimator = LoadProportionalRegressor(body).fit(x, law)
    model = strainforge.convert(estimator, x)
    assert model.load_scaling is not None
    assert model.predict(x) == pytest.approx(estimator.predict(x), abs=1e-6)
    answers, status = model.evaluate(50 * x)
    assert not status.any()
    assert answers[0, 0] == 0
    assert np.sqrt(np.mean((answers[:, 0] / 50 - law) ** 2)) < 0.01


@pytest.mark.parametrize("board", ["nucleo_f401re", "pico"])
def test_the_default_model_exports_like_any_other(trained, board):
    export = compile_model(trained("auto"), board)
    assert export.max_error <= export.tolerance
    assert "isf_upper_bound" in export.header
    assert export.cycles < (3000 if board == "nucleo_f401re" else 15_000)
