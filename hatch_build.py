"""Builds the command and the libraries with Cargo, and puts them in an environment's bin and lib.

With TTSIM_MANYLINUX=1, Zig links them against an old glibc, so that the wheel installs on other machines too.
"""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# That of RHEL 8, and older than any that TT-NN runs on.
GLIBC = "2.28"
LIBRARIES = ("libttsim.so", "libttsim_driver.so")


def is_manylinux() -> bool:
    return os.environ.get("TTSIM_MANYLINUX", "0") not in ("", "0")


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]  # Older Hatchlings take no arguments here.
    def dependencies(self) -> list[str]:
        return ["cargo-zigbuild>=0.20", "ziglang>=0.14"] if is_manylinux() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            raise SystemExit("building ttsim needs Rust, but cargo is not on PATH; see https://rustup.rs")
        build, tag = ["cargo", "build"], sysconfig.get_platform()
        if is_manylinux():
            build = ["cargo-zigbuild", "zigbuild", "--target", f"{platform.machine()}-unknown-linux-gnu.{GLIBC}"]
            tag = f"manylinux_{GLIBC}_{platform.machine()}"
        command = [*build, "--release", "--locked", "--message-format=json-render-diagnostics"]
        messages = subprocess.check_output(command, cwd=self.root, text=True).splitlines()
        for path in (path for message in messages for path in json.loads(message).get("filenames", [])):
            name = os.path.basename(path)
            if name == "ttsim":
                build_data["shared_scripts"][path] = name
            elif name in LIBRARIES:
                build_data["shared_data"][path] = f"lib/{name}"
        build_data.update(pure_python=False, tag="py3-none-" + tag.replace("-", "_").replace(".", "_"))
