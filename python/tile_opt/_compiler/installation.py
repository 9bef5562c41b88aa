"""Where the compiler, Node and ptxas are: inside a wheel, or in the checkout that holds this package."""

import functools
import importlib.util
import os
import shutil
from pathlib import Path

from tile_opt._errors import PACKAGE_FOLDER, UsageError

_BUNDLE = Path(PACKAGE_FOLDER, "_bundle")
ROOT = _BUNDLE if _BUNDLE.is_dir() else Path(PACKAGE_FOLDER).parents[1]
_FORWARDED = "TILE_CACHE_DIR TILE_CACHE_BYTES XDG_CACHE_HOME TILE_BACKTRACE CUDA_HOME PATH".split()


def server_script() -> Path:
    script = ROOT / "dist" / "server.js"
    if not script.is_file():
        raise UsageError(f"the compiler is not built; run 'npm ci' in {ROOT}")
    return script


def node() -> str:
    found = shutil.which("node", path=_BUNDLE / "node") or shutil.which("node")
    if not found:
        raise UsageError("this copy of tile-opt holds no Node, and there is none on PATH")
    return found


@functools.cache
def wheel_tool(name: str) -> str | None:
    """One of NVIDIA's, as pip installs it."""
    spec = importlib.util.find_spec("nvidia")
    folders = (spec and spec.submodule_search_locations) or []
    return shutil.which(name, path=os.pathsep.join(f"{folder}/cu13/bin" for folder in folders))


def environment() -> dict[str, str | None]:
    """What the compiler reads, as it is now. The process may have started long ago, in another folder."""
    values = {name: os.environ.get(name) for name in _FORWARDED}
    values["TILE_PTXAS"] = os.environ.get("TILE_PTXAS") or wheel_tool("ptxas")
    paths = {name: values[name] for name in ("TILE_PTXAS", "TILE_CACHE_DIR")}
    return values | {name: os.path.abspath(path) for name, path in paths.items() if path}


@functools.cache
def compiler_stamp() -> list[tuple[str, int, int]]:
    """Tells builds of the compiler apart without reading them."""
    files = [
        *server_script().parent.glob("*.js"),
        *ROOT.glob("backends/*/*.py"),
        *ROOT.glob("backends/*/*.h"),
        *ROOT.glob("kernels/*.yaml"),
    ]
    return sorted((file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files)


def ptxas_stamp() -> tuple[str, int] | None:
    values = environment()
    path = values["TILE_PTXAS"] or shutil.which("ptxas") or f"{values['CUDA_HOME']}/bin/ptxas"
    return (os.path.realpath(path), os.stat(path).st_mtime_ns) if os.path.exists(path) else None
