"""Builds and installs what tests/accept, tests/silicon and tests/speed need, so that each runs from a fresh clone."""

import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent


class SetupFailed(Exception):
    """A build or an install failed. Its own messages have gone to stderr."""


def call(*command: str | Path, folder: Path = ROOT) -> str:
    """Returns the command's stdout."""
    try:
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise SetupFailed(f"`{' '.join(map(str, command))}` failed: {error}") from None


def release(tree: Path = ROOT) -> Path:
    """Builds a source tree, and returns the directory with ttsim and libttsim.so."""
    call("cargo", "build", "--release", "--locked", "--target-dir", tree / "target", folder=tree)
    return tree / "target/release"


def source_tree(commit: str) -> Path:
    """Unpacks an earlier commit of this repository under target/commits."""
    tree = ROOT / "target/commits" / commit
    if not tree.exists():
        print(f"unpacking commit {commit}, which a shallow clone may lack, into {tree}", file=sys.stderr)
        tree.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
            archive, unpacked = Path(scratch, "tree.tar"), Path(scratch, "tree")
            unpacked.mkdir()
            call("git", "archive", "--output", archive, commit)
            call("tar", "--extract", "--file", archive, folder=unpacked)
            unpacked.rename(tree)
    return tree


def install(script: str) -> Path:
    """Runs an install script under tests/, and returns the directory that it prints."""
    return Path(call(TESTS / script).splitlines()[-1])


def install_packages(*names: str) -> None:
    call(TESTS / "install-packages", *names)
