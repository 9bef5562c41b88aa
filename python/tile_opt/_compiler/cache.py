"""Reads the answers that the compiler left in its disk cache. runtime/cache.ts writes and trims it."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any

from tile_opt._compiler import frames, installation

_DIGEST_BYTES = 32


def folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TILE_CACHE_DIR") or Path(caches, "tile-opt"))


def key_of(*inputs: object) -> str:
    tools = installation.compiler_stamp(), installation.ptxas_stamp()
    return hashlib.sha256(frames.encode([tools, inputs])).hexdigest()


def read(key: str) -> dict[str, Any] | None:
    """The cache only saves time, so an entry that is unreadable or damaged counts as absent."""
    path = folder() / f"{key}.entry"
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    digest, contents = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if hashlib.sha256(key.encode() + contents).digest() != digest:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    [artifact] = frames.decode(contents)
    answer: dict[str, Any] = frames.decode(artifact["contents"])
    return answer
