"""Builds the command and the library with Cargo, and puts them in an environment's bin and lib."""

from __future__ import annotations

import json
import shutil
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]  # Older Hatchlings take no arguments here.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            raise SystemExit("ttsim is built with Rust, and cargo is not on PATH; see https://rustup.rs")
        command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
        messages = subprocess.check_output(command, cwd=self.root, text=True).splitlines()
        for path in (path for message in messages for path in json.loads(message).get("filenames", [])):
            if path.endswith("/ttsim"):
                build_data["shared_scripts"][path] = "ttsim"
            elif path.endswith("/libttsim.so"):
                build_data["shared_data"][path] = "lib/libttsim.so"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
