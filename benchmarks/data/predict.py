"""`predict` on a million and on ten million rows, beside pandas around the same model."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import PANEL, STRAINFORGE, measure

WITH_PANDAS = """
import sys, pandas, strainforge
y, status = strainforge.load(sys.argv[1]).evaluate(pandas.read_csv(sys.argv[2]))
pandas.DataFrame({"ISF": y[:, 0], "status": status}).to_csv(sys.argv[3], index=False)
"""


def write_stream(path: Path, rows: int, marks: str) -> None:
    """The panel's stream over and over, with `marks` as separator and decimal mark."""
    header, *lines = (
        (PANEL / "stream.csv").read_text().translate(str.maketrans(",.", marks)).split()
    )
    with path.open("w") as file:
        print(header, file=file)
        for start in range(0, rows, len(lines)):
            print("\n".join(lines[: rows - start]), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a model of the panel (default: train `auto`)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = args.model or Path(folder, "panel.sfm")
        data, out = Path(folder, "stream.csv"), Path(folder, "out.csv")
        if not args.model:
            train = ["train", PANEL / "train.csv", "--target", "ISF", "--noise", "2", "-o", model]
            subprocess.run([*STRAINFORGE, *train], check=True)
        predict = [*STRAINFORGE, "predict", model, data, "-o", out]
        write_stream(data, 1_000_000, ";,")
        measure("1,000,000 rows with decimal commas", predict)
        for rows in (1_000_000, 10_000_000):
            write_stream(data, rows, ",.")
            measure(f"{rows:,} rows", predict)
            measure(f"{rows:,} rows, pandas", [sys.executable, "-c", WITH_PANDAS, model, data, out])


if __name__ == "__main__":
    main()
