"""Lets LLVM's own lit and FileCheck run this suite, with the settings of lit.yaml."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import lit.formats

config = globals()["config"]
here = Path(__file__).resolve().parent
commands = here.parent.parent / "dist"
llvm_tools = Path(sys.argv[0]).resolve().parent
suite = json.loads(subprocess.check_output([commands / "tile-lit.js", "--show-config", here]))

config.name = suite["name"]
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = suite["suffixes"]
config.excludes = suite["excludes"]
config.available_features.update(suite["features"])
config.substitutions.extend(suite["substitutions"].items())
config.test_source_root = str(here)
config.test_exec_root = tempfile.mkdtemp(prefix="tile-opt-lit-")
atexit.register(shutil.rmtree, config.test_exec_root)

links = Path(config.test_exec_root) / "bin"
links.mkdir()
for name, path in {**{tool.stem: tool for tool in commands.glob("tile-*.js")}, **suite["tools"]}.items():
    (links / name).symlink_to(path)
config.environment.update(suite["environment"])
config.environment["PATH"] = os.pathsep.join([str(links), str(llvm_tools), os.environ["PATH"]])
