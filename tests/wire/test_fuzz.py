"""Coverage-guided fuzzing of the firmware's parser. FUZZ_SECONDS=600 makes it a long run."""

from wire.fuzzing import SANITIZERS, fuzz


def test_no_input_breaks_or_wedges_the_parser(build_core, tmp_path):
    fuzz(build_core("clang", "mock_port.c", "fuzz.c", *SANITIZERS), tmp_path)
