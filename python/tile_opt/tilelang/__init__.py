"""TileLang's programs, compiled by tile-opt. TileLang parses them, and its own compiler never runs."""

from tile_opt.tilelang._kernel import CompiledProgram, compile
from tile_opt.tilelang._routing import routed

__all__ = ["CompiledProgram", "compile", "routed"]
