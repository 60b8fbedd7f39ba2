"""What every suite shares: the simulator under test, and the count of its results."""

import functools
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import builds

HERE = Path(__file__).resolve().parent
DESCRIPTORS = {"blackhole": "blackhole_140_arch.yaml", "wormhole": "wormhole_b0_80_arch.yaml"}
QUIET = {"TT_LOGGER_LEVEL": "error", "LOGURU_LEVEL": "ERROR", "PYTHONDONTWRITEBYTECODE": "1"}


class BadSelection(Exception):
    """A name on the command line selects no case."""


@functools.cache
def ttnn_environment() -> Path:
    return builds.install("host/install")


def python() -> Path:
    return ttnn_environment() / "bin/python"


@dataclass(frozen=True)
class Target:
    """A simulator library, with the chip and the mode that it is to simulate."""

    library: Path
    arch: str
    instant: bool = False
    check: bool = False

    def variables(self) -> dict[str, str]:
        """The caller's environment, with this target's settings."""
        switches = {"TTSIM_INSTANT": self.instant, "TTSIM_CHECK": self.check}
        return {**QUIET, **os.environ, "TTSIM_ARCH": self.arch, **{name: "1" for name, on in switches.items() if on}}

    def staged(self, scratch: Path) -> dict[str, str]:
        """The variables for a host that loads the library itself. TT-Metalium needs a descriptor beside the library."""
        pattern = f"lib/*/site-packages/ttnn/tt_metal/soc_descriptors/{DESCRIPTORS[self.arch]}"
        shutil.copy(next(ttnn_environment().glob(pattern)), scratch / "soc_descriptor.yaml")
        (scratch / "libttsim.so").symlink_to(self.library)
        return {**self.variables(), "TT_METAL_SIMULATOR": str(scratch / "libttsim.so")}


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: int = 0

    def add(self, name: str, passed: bool) -> None:
        if passed:
            self.passed += 1
        else:
            self.failed.append(name)

    @property
    def is_good(self) -> bool:
        return self.passed > 0 and not self.failed

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failed)} failed" + f", {self.skipped} skipped" * bool(self.skipped)
