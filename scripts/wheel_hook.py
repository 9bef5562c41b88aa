"""Puts the compiler, its packages and Node into the wheel, so that its user needs no Node."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_DESCRIBE_NODE = "JSON.stringify([process.execPath, process.config.variables.node_shared])"


def _output(*command: str, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _node_files(root: Path) -> dict[Path, str]:
    """The Node on PATH, which must be one self-contained file, as those from nodejs.org are."""
    if not shutil.which("node") or not shutil.which("npm"):
        raise RuntimeError("building the wheel needs Node 20 or later, with npm, on PATH")
    path, is_shared = json.loads(_output("node", "-p", _DESCRIBE_NODE, cwd=root))
    binary = Path(path)
    places = [binary.parents[1] / name for name in ("LICENSE", "share/doc/nodejs/copyright")]
    licence = next((place for place in places if place.is_file()), None)
    if is_shared or not licence:
        raise RuntimeError(
            f"{binary} cannot travel alone with its licence; put a Node from nodejs.org on PATH"
        )
    return {binary: "node/node", licence: "node/LICENSE"}


class BundleHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install runs the checkout's own build.
        if version == "editable":
            return
        root = Path(self.root)
        files = _node_files(root)
        if not (root / "node_modules").is_dir():
            _output("npm", "ci", "--ignore-scripts", cwd=root)
        _output("npm", "run", "build", cwd=root)
        files[root / "dist"] = "dist"
        packages = _output("npm", "ls", "--omit=dev", "--all", "--parseable", cwd=root).splitlines()[1:]
        data = [*root.glob("backends/*/*.py"), *root.glob("backends/*/*.h"), *root.glob("kernels/*.yaml")]
        for path in (root / "package.json", *data, *map(Path, packages)):
            # koffi calls the driver for Node's own launcher, which Python does not use.
            if "koffi" not in path.name:
                files[path] = str(path.relative_to(root))
        build_data["force_include"] |= {str(path): f"tile_opt/_bundle/{name}" for path, name in files.items()}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_').replace('.', '_')}"
