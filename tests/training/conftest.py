import numpy as np
import pytest

import strainforge


@pytest.fixture(scope="session")
def readings(panel):
    """readings("unseen") gives the strains, ISF and force of that panel table."""

    def read(name):
        values = np.loadtxt(panel / f"{name}.csv", delimiter=",", skiprows=1)
        return values[:, 2:8], values[:, 8], values[:, 1]

    return read


@pytest.fixture(scope="session")
def trained(panel):
    """trained("svm") gives that model of the panel, fitted once for the whole session."""
    models = {}

    def get(name):
        if name not in models:
            models[name] = strainforge.train(
                panel / "train.csv", "ISF", model=name, noise=2, jobs=1
            )
        return models[name]

    return get


@pytest.fixture
def write_table(tmp_path):
    """write_table(SG1=[...], ISF=[...]) gives the path of a CSV file. NaN makes an empty cell."""

    def write(file="table.csv", units=None, **columns):
        rows = [columns, *([units] if units else []), *zip(*columns.values(), strict=True)]
        lines = [",".join(str(cell).replace("nan", "") for cell in row) for row in rows]
        (tmp_path / file).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / file

    return write


@pytest.fixture
def plane():
    """Columns of a small table with ISF = 0.2 + (SG1 - 2 SG2) / 1000."""
    one, two = np.random.default_rng(0).uniform(-100, 100, (2, 120))
    return {"SG1": one, "SG2": two, "ISF": 0.2 + (one - 2 * two) / 1000}
