"""Running exported C: on a board's real core, and on this computer under sanitizers."""

import subprocess

import numpy as np
import pytest

from strainforge.target.probe import Probe

MAIN = """
#include <stdio.h>
#include "isf.h"
int main(void) {
    float in[ISF_N_INPUTS], out[ISF_N_OUTPUTS];
    while (fread(in, sizeof in, 1, stdin) == 1) {
        isf_predict_unchecked(in, out); /* even NaN must not make this misbehave */
        const float status = (float)isf_predict(in, out);
        fwrite(out, sizeof out, 1, stdout);
        fwrite(&status, sizeof status, 1, stdout);
    }
    return 0;
}
"""
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wdouble-promotion", "-Werror", "-pedantic"]


@pytest.fixture
def on_core():
    def run(export, model, board, x, entry="predict"):
        sizes = len(model.inputs), len(model.outputs)
        return Probe(export.files, export.name, *sizes, board, export.compiler).run(x, entry)

    return run


@pytest.fixture
def sanitized(need, tmp_path):
    """Outputs and status of the portable side of every #if, under UBSan and ASan."""

    def run(export, x):
        for name, text in (export.files | {"main.c": MAIN}).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        checks = ["-fsanitize=undefined,address,float-cast-overflow", "-fno-sanitize-recover=all"]
        build = [need("gcc"), "-std=c99", *WARNINGS, *checks, "isf.c", "main.c", "-o", "run"]
        subprocess.run(build, cwd=tmp_path, check=True)
        rows = np.asarray(x, np.float32).tobytes()
        done = subprocess.run(tmp_path / "run", input=rows, stdout=subprocess.PIPE, check=True)
        answers = np.frombuffer(done.stdout, np.float32).reshape(len(x), -1)
        return answers[:, :-1], answers[:, -1]

    return run
