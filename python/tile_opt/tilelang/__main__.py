"""Runs a script, with `tilelang.jit` and `tilelang.compile` routed to tile-opt."""

import argparse
import os
import runpy
import sys
import traceback

from tile_opt._errors import PACKAGE_FOLDER, Error
from tile_opt.tilelang import routed


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tile_opt.tilelang", description=__doc__)
    parser.add_argument("--target", help="a chip such as sm_100a; one that this machine lacks is simulated")
    parser.add_argument("--simulate", action="store_true", help="use the simulator even if there is a GPU")
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module")
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("arguments", metavar="...", nargs=argparse.REMAINDER, help="the script's own")
    given = parser.parse_args()
    if not given.is_module and not os.path.isfile(given.script):
        parser.error(f"there is no file '{given.script}'")
    return given


def _report(error: Error) -> None:
    """The diagnostics, after the script's own calls that led to them."""
    frames = traceback.extract_tb(error.__traceback__)
    hidden = (PACKAGE_FOLDER, "<frozen")
    own = [f for f in frames if not f.filename.startswith(hidden) and "-packages/" not in f.filename]
    sys.stderr.writelines([*traceback.format_list(own), f"{error}\n"])


def main() -> int:
    given = _parse()
    sys.argv = [given.script, *given.arguments]
    try:
        with routed(target=given.target, simulate=given.simulate):
            if given.is_module:
                runpy.run_module(given.script, run_name="__main__", alter_sys=True)
            else:
                sys.path[0] = os.path.dirname(os.path.abspath(given.script))
                runpy.run_path(given.script, run_name="__main__")
    except Error as error:
        _report(error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
