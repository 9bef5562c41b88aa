"""Runs nvcc."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from tile_opt._compiler.installation import wheel_tool
from tile_opt._errors import CompileError, UsageError


def nvcc(chip: str, arguments: Sequence[object]) -> None:
    """Compiles as far as PTX, with line numbers."""
    home = os.environ.get("CUDA_HOME")
    path = shutil.which("nvcc") or (home and shutil.which("nvcc", path=f"{home}/bin")) or wheel_tool("nvcc")
    if not path:
        raise UsageError("there is no nvcc on PATH or in CUDA_HOME; pip install 'tile-opt[cuda]' brings one")
    virtual = chip.replace("sm_", "compute_")
    command = [path, "-lineinfo", f"-gencode=arch={virtual},code={virtual}", *map(str, arguments)]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if done.returncode != 0:
        raise CompileError(f"nvcc failed:\n{done.stdout.rstrip()}")
