"""Shrinking trained and converted kernel models."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.svm import SVR

import strainforge
from strainforge.codegen.exporting import compile_model
from strainforge.models.proportional import LoadProportionalRegressor


@pytest.fixture
def shrink(cli, tmp_path):
    def run(model, *arguments):
        model.save(tmp_path / "large.sfm")
        path = tmp_path / "small.sfm"
        outcome = cli("shrink", tmp_path / "large.sfm", *arguments, "-o", path)
        return outcome, strainforge.load(path) if path.exists() else None

    return run


@pytest.mark.parametrize("table", ["train", "stream"])  # the stream has only three load spots
def test_the_papers_svm_shrinks_fifteenfold(shrink, trained, panel, readings, table):
    large, (x, y, _) = trained("paper-svm1"), readings("unseen")
    outcome, small = shrink(large, panel / f"{table}.csv")
    assert "before" in outcome.out and "after" in outcome.out
    assert np.linalg.norm(small.predict(x) - y) <= 1.05 * np.linalg.norm(large.predict(x) - y)
    assert np.array_equal(small.status(x), large.status(x))
    assert np.mean(y <= small.upper_bound(x)) >= np.mean(y <= large.upper_bound(x))
    if table == "train":
        assert 15 * compile_model(small).cycles <= compile_model(large).cycles


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianProcessRegressor(Matern(2.0, nu=2.5), alpha=1e-4, optimizer=None),
        LoadProportionalRegressor(SVR(epsilon=1e-4)),
    ],
    ids=["gpr", "proportional"],
)
def test_a_converted_model_shrinks_without_true_values(shrink, write_table, estimator):
    x = np.random.default_rng(0).uniform(0.1, 2, (300, 2))
    large = strainforge.convert(estimator.fit(x, np.hypot(*x.T)), x, inputs=["a", "b"])
    outcome, small = shrink(large, write_table(a=x[:, 0], b=x[:, 1]))
    assert "no true values" in outcome.out
    assert small.predict(x) == pytest.approx(large.predict(x), abs=0.08)
    assert (small.load_scaling is None) == (large.load_scaling is None)


def test_a_model_that_needs_all_its_centres_is_not_replaced(shrink, write_table):
    x, y = np.arange(20.0)[:, None].repeat(2, axis=0), np.random.default_rng(0).normal(size=20)
    large = strainforge.convert(SVR(gamma=3, C=100, epsilon=0.3).fit(x[::2], y), x, inputs=["a"])
    table = write_table(a=x[:, 0], y=y.repeat(2))
    outcome, small = shrink(large, table, "--noise", 0.2, "--max-loss", 0)
    assert (outcome.status, small) == (1, None)
    assert "3 gaussian" in shrink(large, table, "--centres", 3)[1].description


def test_a_model_without_centres_is_refused(shrink, trained, panel):
    outcome, small = shrink(trained("linear"), panel / "train.csv")
    assert (outcome.status, small) == (2, None)
    assert "nothing to shrink" in outcome.err
