import functools
import os

import pytest

from boards.stand_ins import echo_export
from strainforge_host.firmware.build import build_firmware
from strainforge_host.tools import MissingTool
from validation.networks import tanh_network


@pytest.fixture(scope="session")
def echo_image(tmp_path_factory, need):
    """echo_image(board, compiler) builds the hand-written model, once."""

    @functools.cache
    def build(board, compiler):
        if compiler == "gcc":
            need("arm-none-eabi-gcc")
        folder = tmp_path_factory.mktemp("image")
        return build_firmware(None, board, folder, compiler=compiler, export=echo_export())

    return build


@pytest.fixture(scope="session")
def model():
    return tanh_network(hidden=3)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "my model.sfm"
    model.save(path)
    return path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """As with `need`: a missing emulator is a skip, but not in CI."""
    try:
        return (yield)
    except MissingTool as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
