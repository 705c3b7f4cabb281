"""`dataset` on a million points and a hundred load cases, with all three criteria.

The states are random, with twelve components a point. The files take up to 20 GB of disk.
"""

import argparse
import multiprocessing
import tempfile
from pathlib import Path

from measure import STRAINFORGE, measure

COMPONENTS = ["s11", "s22", "s33", "s12", "s13", "s23", "e11", "e22", "e33", "g12", "g13", "g23"]
MATERIAL = """
[material]
stress = { Xt=1500, Xc=1500, Yt=40, Yc=246, Zt=40, Zc=246, S12=68, S13=68, S23=50 }
strain = { Xt=0.01, Xc=0.01, Yt=0.004, Yc=0.024, Zt=0.004, Zc=0.024, S12=0.01, S13=0.01, S23=0.01 }
"""


def write_results(folder: Path, points: int, cases: int, suffix: str) -> None:
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    size = np.repeat([1.0, 1e-4], 6)[:, None]
    for case in range(cases):
        states = (size * rng.standard_normal((12, points))).astype(np.float32)
        frame = pl.DataFrame(
            {"element": np.arange(points), **dict(zip(COMPONENTS, states, strict=True))}
        )
        write = frame.write_csv if suffix == "csv" else frame.write_parquet
        write(folder / f"case{case}.{suffix}")
    rows = (f"case{case},{case + 1}\n" for case in range(cases))
    (folder / "gauges.csv").write_text("case,SG1\n" + "".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--formats", nargs="+", default=["parquet", "csv"])
    args = parser.parse_args()
    for suffix in args.formats:
        with tempfile.TemporaryDirectory() as name:
            folder, study = Path(name), Path(name, "study.toml")
            writer = multiprocessing.Process(
                target=write_results, args=(folder, args.points, args.cases, suffix)
            )
            writer.start()
            writer.join()
            loads = {
                f"{args.cases} unit cases, 41 levels each": ("*", "force = [-1, 1]\nlevels = 41"),
                "100 superpositions of 4 unit cases": ("[0-3]", superposed(4, 100)),
                "1000 superpositions of 4 unit cases": ("[0-3]", superposed(4, 1000)),
            }
            if suffix == "parquet":
                loads[f"100 superpositions of {args.cases} unit cases"] = (
                    "*",
                    superposed(args.cases, 100),
                )
            for title, (files, load) in loads.items():
                results = f'[results]\nplies = "case{files}.{suffix}"\ngauges = "gauges.csv"'
                study.write_text(f"{results}\n{MATERIAL}\n[[load]]\n{load}\n")
                command = [*STRAINFORGE, "dataset", study, "-o", folder / "out.csv"]
                measure(f"{suffix}: {title}", command)


def superposed(cases: int, loads: int) -> str:
    ranges = ", ".join(f"case{case} = [-1, 1]" for case in range(cases))
    return f"together = {{ {ranges} }}\nrandom = {loads}"


if __name__ == "__main__":
    main()
