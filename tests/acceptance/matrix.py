"""Runs every suite on both chips and in both modes, and makes the table of docs/results.md."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

import pages

from .run_faults import Faults
from .run_llk import Llk
from .run_programs import Mesh, Model
from .run_workloads import Workloads
from .target import DESCRIPTORS, BadSelection, Tally, Target

MODES = ("timed", "instant")
GALAXY_CASES = ("open_mesh", "sharded_add", "all_gather")
# The seed of the published LLK sample. Choose a new one for each release, so that the suite keeps finding new faults.
LLK_SEED = "2027"
# Failures that docs/results.md explains, by row, mode and case. They count as failures, but do not fail the command.
KNOWN_FAILURES = (
    ("faults", "instant", "stale_cache_poll"),
    ("faults", "instant", "config_without_stall"),
    ("faults", "instant", "sfpu_missing_nop"),
    ("faults", "instant", "poll_over_noc"),
    ("llk", "*", "test_deepseek_moe_gate.py::*"),
    ("llk", "*", "*::test_topk_xl_unfused_macro_mutation*"),
    ("llk", "instant", "*::test_fp32_dest_acc_cfg_occupancy"),
    ("llk", "instant", "*::test_tensix_sync_drains_in_flight_mop"),
    ("llk", "instant", "*::test_profiler_overhead"),
    ("llk", "instant", "*::test_mailbox_read_completion"),
)


HEADING = ["Suite", *(pages.column(arch, mode) for arch in DESCRIPTORS for mode in MODES)]


@dataclass
class Matrix:
    library: Path
    seed: str = LLK_SEED
    first_checksums: dict[tuple[str, str], Sequence[str]] = field(default_factory=dict)

    def model(self, target: Target, name: str) -> Tally:
        """Every run of a model on one chip must also give the same bits as the first."""
        model = Model(target, name)
        tally = model.run()
        if self.first_checksums.setdefault((name, target.arch), model.checksums) != model.checksums:
            tally.add("the checksums differ from those of the first run", False)
        return tally

    def rows(self) -> dict[str, tuple[str, Callable[[Target], Tally]]]:
        """The title and the runner of each row, by its name."""

        def checked(target: Target) -> Target:
            return replace(target, check=True)

        def mesh(target: Target, boards: tuple[str, str], cases: Sequence[str] = (), dispatch: str = "fast") -> Tally:
            return Mesh(target, boards[target.arch == "wormhole"], cases, dispatch).run()

        pairs, boxes, galaxies = ("p300", "n300"), ("quietbox", "t3k"), ("galaxy-blackhole", "galaxy")
        return {
            "ttnn": ("TT-NN workloads, slow dispatch", lambda it: Workloads(it).run()),
            "ttnn-fast": ("TT-NN workloads, fast dispatch", lambda it: Workloads(it, dispatch="fast").run()),
            "ttnn-check": ("TT-NN workloads with `--check`", lambda it: Workloads(checked(it)).run()),
            "ttnn-macro": ("TT-NN workloads with `SFPLOADMACRO`", lambda it: Workloads(it, loadmacro=True).run()),
            "faults": ("Faulty kernels", lambda it: Faults(it).run()),
            "twins": ("Their correct twins", lambda it: Faults(it, twins=True).run()),
            "llk": (f"LLK tests, seed {self.seed}", lambda it: Llk(it, seed=self.seed).run()),
            "smollm2": ("SmolLM2-135M", lambda it: self.model(it, "smollm2")),
            "smollm2-check": ("SmolLM2-135M with `--check`", lambda it: self.model(checked(it), "smollm2")),
            "resnet18": ("ResNet-18", lambda it: self.model(it, "resnet18")),
            "resnet18-check": ("ResNet-18 with `--check`", lambda it: self.model(checked(it), "resnet18")),
            "mesh": ("Two chips", lambda it: mesh(it, pairs)),
            "mesh-check": ("Two chips with `--check`", lambda it: mesh(checked(it), pairs)),
            "mesh-slow": ("Two chips, slow dispatch", lambda it: mesh(it, pairs, dispatch="slow")),
            "mesh-box": ("QuietBox (4 chips) or T3K (8)", lambda it: mesh(it, boxes)),
            "mesh-galaxy": ("Galaxy (32 chips)", lambda it: mesh(it, galaxies, GALAXY_CASES)),
        }

    def run(self, globs: Sequence[str], archs: Sequence[str], modes: Sequence[str], page: Path | None) -> bool:
        """Whether all failures were known ones. The page is updated after each cell, so a stopped run loses little."""
        rows = self.rows()
        if unmatched := [glob for glob in globs if not any(fnmatch(name, glob) for name in rows)]:
            raise BadSelection(f"no row matches {', '.join(unmatched)}; the rows are {', '.join(rows)}")
        cells: dict[str, dict[str, str]] = {}
        unexpected = []
        for name, (title, run) in rows.items():
            if not any(fnmatch(name, glob) for glob in globs or ["*"]):
                continue
            for arch, mode in ((arch, mode) for arch in archs for mode in modes):
                print(f"\n== {name}, {arch}, {mode}", flush=True)
                started = time.monotonic()
                tally = run(Target(self.library, arch, instant=mode == "instant"))
                print(f"== {name}, {arch}, {mode}: {tally} in {time.monotonic() - started:.0f} s", flush=True)
                failures = tally.failed if tally.passed else ["no case passed"]
                unexpected += [f"{name}, {arch}, {mode}: {it}" for it in failures if not is_known(name, mode, it)]
                cell = {pages.column(arch, mode): f"{tally.passed} of {tally.passed + len(tally.failed)}"}
                cells.setdefault(f"`{name}`: {title}", {}).update(cell)
                if page:
                    pages.update_table(page, "results", HEADING, {f"`{name}`: {title}": cell})
        print("", *pages.table_of_cells(HEADING, cells), *(f"FAIL {it}" for it in unexpected), sep="\n")
        return not unexpected


def is_known(*failure: str) -> bool:
    return any(all(map(fnmatch, failure, known)) for known in KNOWN_FAILURES)
