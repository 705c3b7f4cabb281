import os
import re
import subprocess

SANITIZERS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def fuzz(fuzzer, folder):
    """A short, seeded run, or one of FUZZ_SECONDS."""
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=20000"]

    run = subprocess.run(
        [fuzzer, *length, "-max_len=800", "-len_control=20"],
        cwd=folder,
        capture_output=True,
        text=True,
    )

    assert run.returncode == 0, run.stderr[-4000:]
    print(run.stderr.splitlines()[-1])
    assert re.search(r"^Done \d+ runs", run.stderr, re.MULTILINE)
