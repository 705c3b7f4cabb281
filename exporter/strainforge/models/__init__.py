"""Estimators that scikit-learn lacks, in its style. Each registers its own lowering."""

from strainforge.models.anfis import ANFISRegressor
from strainforge.models.gaussian_process import GPRegressor
from strainforge.models.network import LMNetworkRegressor

__all__ = ["ANFISRegressor", "GPRegressor", "LMNetworkRegressor"]
