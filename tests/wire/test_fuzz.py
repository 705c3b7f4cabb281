"""Coverage-guided fuzzing of the firmware's parser. FUZZ_SECONDS=600 makes it a long run."""

import os
import re
import subprocess


def test_no_input_breaks_or_wedges_the_parser(build_core, tmp_path):
    sanitizers = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    fuzzer = build_core("clang", "mock_port.c", "fuzz.c", *sanitizers)
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=20000"]

    run = subprocess.run(
        [fuzzer, *length, "-max_len=800", "-len_control=20"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert run.returncode == 0, run.stderr[-4000:]
    print(run.stderr.splitlines()[-1])
    assert re.search(r"^Done \d+ runs", run.stderr, re.MULTILINE)
