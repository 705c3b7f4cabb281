"""strainforge as a PlatformIO platform. It needs nothing from PlatformIO's registry."""

import json
from importlib.util import find_spec
from pathlib import Path

from platformio.dependencies import get_core_dependencies
from platformio.public import PlatformBase

_SCONS_LAUNCHER = """\
import sys
sys.path.append({site_packages!r})
from SCons.Script import main
main()
"""


class StrainforgePlatform(PlatformBase):
    def configure_default_packages(self, options, targets):
        self._offer_scons()
        return super().configure_default_packages(options, targets)

    def _offer_scons(self):
        """PlatformIO downloads its own SCons, unless pip has installed one that can stand in."""
        packages = Path(self.config.get("platformio", "packages_dir")).resolve()
        workspace = Path(self.config.get("platformio", "workspace_dir")).resolve()
        folder, scons = packages / "tool-scons", find_spec("SCons")
        if scons is None or folder.exists() or not packages.is_relative_to(workspace):
            return  # packages that other projects share are left alone
        package = {"name": folder.name, "version": get_core_dependencies()[folder.name].lstrip("~")}
        receipt = {**package, "type": "tool", "spec": {"owner": "platformio", "name": folder.name}}
        site_packages = str(Path(scons.origin).parents[1])
        folder.mkdir(parents=True)
        (folder / "scons.py").write_text(_SCONS_LAUNCHER.format(site_packages=site_packages))
        (folder / "package.json").write_text(json.dumps(package))
        (folder / ".piopm").write_text(json.dumps(receipt))
