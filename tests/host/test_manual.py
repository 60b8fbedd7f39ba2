"""The README and docs/: their commands run and print what is shown, and what they name exists."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from conftest import RELEASE
from manual import Command, Listing, Page

ROOT = Path(__file__).resolve().parents[2]
PAGES = {path.name: Page(path) for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]}
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)

# The commands that are not run here, by how they begin. Run them by hand before a release.
BY_HAND = {
    r"pip (install|wheel) |cargo install ": "they install; test_install.py tries the wheel",
    r"TTSIM_MANYLINUX=1 pip |\S+ -m pytest tests/host/check_": "they take minutes; check_packages.py builds that wheel",
    r"ttsim exec --driver .* mlp\.py$": "it needs JAX; check_jax.py runs such a program",
    r"tests/host/cpp/build |export TT_METAL_RUNTIME_ROOT=|ttsim .* \./difference$": "test_cpp.py runs them",
    r"tests/run( --all)?$|\.ci/run$|cargo build --release$": "they build and run this test",
    r"cargo (doc|bench) |TTSIM_BLESS=1 cargo test |make -C firmware(/base)?$": "they build for minutes, or write to the tree",
    r"ttsim .* (n150|t3k)\.(json|ttrec)": "several-chips.md compiles for a minute on these boards; its n300 is run",
    r"tests/fuzz/run ": "it runs for half an hour",
    r"(\w+=\S+ )*tests/(accept|silicon) ": "they take up to hours; the tests run a slice of each",
    r"tests/speed |cargo run --release -p ttsim-suite --bin differential ": "they need another simulator",
}
# How a command in running text begins. One of `ttsim` there names a feature, and is held to --help instead.
INLINE_COMMAND = re.compile(r"(\w+=\w+ )?(cargo|pip|make|python|tests/\S+) \S")
BUILD_AND_RUN = "cargo run --release --"
GDB_PORT = "3333"
PATIENCE_SECONDS = 900


def is_by_hand(command: str) -> bool:
    return any(re.match(pattern, command) for pattern in BY_HAND)


class Terminal(ExitStack):
    """Runs commands in a folder, as a reader who has installed the simulator beside TT-NN."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.jobs: list[tuple[Command, subprocess.Popen[bytes], Path]] = []
        self.variables = {
            name: text for name, text in os.environ.items() if not name.startswith(("TTSIM_", "TT_METAL_"))
        }
        self.variables["PATH"] = os.pathsep.join([str(RELEASE), str(Path(sys.executable).parent), os.environ["PATH"]])
        with socket.create_server(("127.0.0.1", 0)) as server:
            self.free_port = str(server.getsockname()[1])

    def type(self, command: Command) -> None:
        """A command that ends in `&` runs until it has printed its lines, and then beside the next one."""
        line = command.line.removesuffix("&").replace(BUILD_AND_RUN, "ttsim").replace(GDB_PORT, self.free_port)
        log = self.folder / f"terminal{len(self.jobs)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", line],
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.callback(self.end, process)
        self.jobs.append((command, process, log))
        with process.stdin:
            process.stdin.write(command.typed.encode())
        if command.line.endswith("&"):
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not command.is_shown_by(log.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, f"{line}\n{log.read_text()}"
                time.sleep(0.1)
        else:
            self.finish()

    def finish(self) -> None:
        while self.jobs:
            command, process, log = self.jobs.pop()
            status, output = process.wait(PATIENCE_SECONDS), log.read_text()
            assert status == command.status, f"{command.line}\n{output}"
            assert command.is_shown_by(output), "\n".join([command.line, *command.shown, "but it printed:", output])

    @staticmethod
    def end(process: subprocess.Popen[bytes]) -> None:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def follow(page: Page, folder: Path) -> None:
    with Terminal(folder) as terminal:
        for step in page.steps():
            if isinstance(step, Listing):
                (folder / step.name).write_text(step.text)
            elif not is_by_hand(step.line):
                terminal.type(step)
        terminal.finish()


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(page.steps())])
def test_a_pages_commands_run_in_order_and_print_what_it_shows(name: str, tmp_path: Path) -> None:
    # A reader has a clone, and the one program that several chapters use.
    shutil.copytree(ROOT / "firmware", tmp_path / "firmware")
    shutil.copytree(ROOT / "tests/acceptance/faults", tmp_path / "tests/acceptance/faults")
    (model,) = (step for step in PAGES["ttnn.md"].steps() if isinstance(step, Listing))
    (tmp_path / model.name).write_text(model.text)
    follow(PAGES[name], tmp_path)


@pytest.mark.parametrize(
    "block",
    ["sh\nttsim run missing.elf", "sh\nttsim info # status 2", "console\n$ echo 41\n42", "console\n$ seq 2\n2\n1"],
)
def test_a_page_with_a_wrong_status_or_output_fails(block: str, tmp_path: Path) -> None:
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError):
        follow(Page(tmp_path / "page.md"), tmp_path)


@each_page
def test_a_command_in_running_text_is_listed_as_run_by_hand(page: Page) -> None:
    assert [span for span in page.spans() if INLINE_COMMAND.match(span) and not is_by_hand(span)] == []


def test_each_entry_of_that_list_is_in_use() -> None:
    commands = [step.line for page in PAGES.values() for step in page.steps() if isinstance(step, Command)]
    commands += [span for page in PAGES.values() for span in page.spans()]
    assert [pattern for pattern in BY_HAND if not any(re.match(pattern, line) for line in commands)] == []


@each_page
def test_a_ttsim_command_in_running_text_has_the_options_that_it_is_given(page: Page) -> None:
    for span in page.spans():
        if named := re.match(r"ttsim ([a-z]+)( |$)", span):
            usage = subprocess.run([RELEASE / "ttsim", named[1], "--help"], capture_output=True, text=True, check=True)
            assert set(re.findall(r"--[\w-]+", span)) <= set(re.findall(r"--[\w-]+", usage.stdout)), span


@each_page
def test_the_paths_that_a_page_names_exist(page: Page) -> None:
    paths = [span for span in page.spans() if re.fullmatch(r"(docs|firmware|isa|noc|sim|tests|traces)/[\w./-]*", span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_links_lead_to_files_and_headings(page: Page) -> None:
    for link in (link for link in page.links() if not link.startswith("https://")):
        path, _, anchor = link.partition("#")
        target = page.path.parent / path if path else page.path
        assert target.exists() and (not anchor or anchor in Page(target).anchors()), link


def test_every_page_is_linked_from_the_readme_or_the_architecture_chapter() -> None:
    links = PAGES["README.md"].links() + PAGES["architecture.md"].links()
    assert set(PAGES) - {Path(link).name for link in links} == {"README.md"}
