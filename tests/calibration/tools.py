"""The simulator, the compiler and TT-NN, as a builder uses them."""

import functools
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import builds

from .rows import NotBuilt

COMPILER = "riscv64-unknown-elf-gcc"

Word = str | Path


def explain(program: str, status: int | None, output: str) -> str:
    """One line on why a program failed: its first error, or else its last words."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if "ttsim: error" in line] or [line for line in lines if "error" in line.lower()]
    said = errors[0] if errors else lines[-1] if lines else "no message"
    return f"{program} ended with status {status}: {said[:400]}"


def once(find: Callable[[], Path]) -> Callable[[], Path]:
    """Remembers where a tool is, and keeps two jobs from installing it at once."""
    lock, cached = threading.Lock(), functools.cache(find)

    @functools.wraps(find)
    def guarded() -> Path:
        with lock:
            return cached()

    return guarded


def install(script: str) -> Path:
    try:
        return builds.install(script)
    except builds.SetupFailed as failure:
        raise NotBuilt(str(failure)) from None


@once
def ttnn_environment() -> Path:
    """The Python environment that holds TT-NN and SFPI, which is installed if need be."""
    folder = Path(os.environ.get("TTNN_ENV") or Path.home() / ".cache/ttnn-env")
    if any(folder.glob("lib/python3*/site-packages/ttnn/runtime/sfpi/compiler/bin/riscv-tt-elf-g++")):
        return folder
    return install("host/install")


@once
def compiler() -> Path:
    """Stock RISC-V GCC, or else SFPI's."""
    if found := shutil.which(COMPILER):
        return Path(found)
    return next(ttnn_environment().glob("lib/python3*/site-packages/ttnn/runtime/sfpi/compiler/bin/riscv-tt-elf-gcc"))


@dataclass(frozen=True)
class Bench:
    """The simulator with the user's settings, and a scratch folder."""

    ttsim: Path
    settings: tuple[str, ...]
    timeout: float
    threads: int
    folder: Path
    verbose: bool = False

    def scratch(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix="".join(c if c.isalnum() else "_" for c in name) + "-", dir=self.folder))

    def environment(self, variables: Mapping[str, str] | None = None) -> dict[str, str]:
        """The caller's variables, less those that would change a timing."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TTSIM_", "TT_METAL_")) or name in ("TT_METAL_CACHE", "TTSIM_LIBRARY")
        }
        quiet = {"TT_LOGGER_LEVEL": "error", "LOGURU_LEVEL": "ERROR", "PYTHONDONTWRITEBYTECODE": "1"}
        return {**inherited, **quiet, "TTSIM_THREADS": str(self.threads), **(variables or {})}

    def command(self, subcommand: str, arch: str, *arguments: Word) -> list[Word]:
        """A command line of the simulator's."""
        settings = [word for setting in self.settings for word in ("--set", setting)]
        return [self.ttsim, subcommand, "--arch", arch, *settings, *arguments]

    def call(self, command: Sequence[Word], variables: Mapping[str, str] | None = None) -> str:
        """Runs a program in the scratch folder, and returns what it printed."""
        name = Path(command[0]).name
        try:
            done = subprocess.run(
                command,
                cwd=self.folder,
                env=self.environment(variables),
                capture_output=True,
                text=True,
                errors="replace",
                timeout=self.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise NotBuilt(f"{name} took over {self.timeout:g} s") from None
        if self.verbose:
            print(done.stderr, end="")
        if done.returncode:
            raise NotBuilt(explain(name, done.returncode, done.stderr or done.stdout))
        return done.stdout

    def assemble(self, source: str, march: str, entry: str) -> Path:
        """Makes an ELF that starts at 0x10000."""
        path, elf = self.folder / "program.s", self.folder / "program.elf"
        path.write_text(source)
        link = f"-Wl,--nmagic,--no-relax,-Ttext=0x10000,--entry={entry}"
        self.call([compiler(), f"-march={march}", "-mabi=ilp32", "-nostdlib", link, path, "-o", elf])
        return elf

    def run(self, arch: str, *arguments: Word) -> str:
        """`ttsim run`. Returns the guest's output."""
        return self.call(self.command("run", arch, "--quiet", *arguments))
