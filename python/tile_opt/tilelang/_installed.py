"""TileLang itself, which is an optional dependency."""

import importlib.util

from tile_opt._errors import UsageError


def require_tilelang() -> None:
    if not importlib.util.find_spec("tilelang"):
        raise UsageError("this needs TileLang's parser; run: pip install 'tile-opt[tilelang]'")
