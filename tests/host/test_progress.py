"""The progress of `ttsim exec`, as an emulated terminal shows it."""

import os
import pty
import re
import select
import shlex
import signal
import subprocess
import termios
import time
from contextlib import suppress

import pyte
import pytest
from conftest import RELEASE, host_environment, python

ROWS, COLUMNS = 10, 100
PATIENCE_SECONDS = 60
TIMED = r"ttsim: [\d.]+ ms, [\d,]+ cycles after \d+ s \([\d,]+ a second\)"


def exec_command(*options):
    return [str(RELEASE / "ttsim"), "exec", "--threads", "1", *options, "--", *python("library.py", "obedient")]


class Terminal:
    """Runs a command on a terminal of its own, around a host that takes orders."""

    def __init__(self, folder, command, stderr=None, **variables):
        os.mkfifo(folder / "orders")
        self.orders = os.open(folder / "orders", os.O_RDWR)
        self.keyboard, device = pty.openpty()
        self.screen, self.received = pyte.HistoryScreen(COLUMNS, ROWS, history=1000), b""
        self.stream = pyte.ByteStream(self.screen)
        self.resize(ROWS)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            cwd=folder,
            env=host_environment(**{"TERM": "xterm", **variables}),
            stdin=device,
            stdout=device,
            stderr=stderr or device,
        )
        os.close(device)

    def resize(self, rows):
        self.screen.resize(rows, COLUMNS)
        termios.tcsetwinsize(self.keyboard, (rows, COLUMNS))

    def order(self, line):
        os.write(self.orders, f"{line}\n".encode())

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.screen.display
            if select.select([self.keyboard], [], [], 0.05)[0]:
                # Linux tells by an error that the last writer has gone.
                with suppress(OSError):
                    self.take(os.read(self.keyboard, 1 << 16))

    def take(self, data):
        self.received += data
        self.stream.feed(data)

    def until_progress(self, pattern=TIMED):
        self.until(lambda: re.fullmatch(pattern, self.screen.display[-1].rstrip()))

    def until_whole(self):
        """Waits until all rows scroll again, and none has the progress."""
        self.until(lambda: self.screen.margins is None and not any("a second" in line for line in self.lines()))

    def lines(self):
        """All that has been shown, with what has scrolled away."""
        history = ["".join(row[x].data for x in range(COLUMNS)) for row in self.screen.history.top]
        return "\n".join(line.rstrip() for line in history + self.screen.display).rstrip().split("\n")

    def end(self):
        self.until(lambda: self.process.poll() is not None)
        with suppress(OSError):
            while data := os.read(self.keyboard, 1 << 16):
                self.take(data)
        return self.process.returncode


@pytest.fixture
def open_terminal(tmp_path):
    opened = []

    def open_terminal(*arguments, **keywords):
        opened.append(Terminal(tmp_path, *arguments, **keywords))
        return opened[-1]

    yield open_terminal
    for terminal in opened:
        terminal.order("os._exit(0)")
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.keyboard)


def test_progress_keeps_out_of_the_hosts_lines_and_is_gone_at_the_end(open_terminal):
    terminal = open_terminal(exec_command())
    terminal.order("print(*range(30), sep='\\n'); print('half', end='')")
    terminal.until_progress()
    terminal.order("print(' a line'); [(print(n, end='\\n' * (n % 2), flush=True), count()) for n in range(30, 60)]")
    terminal.until(lambda: "5859" in terminal.lines())
    terminal.until_progress()
    terminal.order("sys.exit(3)")
    assert terminal.end() == 3 and terminal.screen.margins is None
    assert terminal.lines() == [*map(str, range(30)), "half a line", *(f"{n}{n + 1}" for n in range(30, 60, 2))]


def test_progress_leaves_a_prompt_alone_follows_the_size_and_goes_when_the_host_is_killed(open_terminal):
    terminal = open_terminal(exec_command("--instant"))
    any_progress = r"ttsim: [\d,]+ nominal cycles after .*"
    terminal.until_progress(any_progress)
    terminal.order("print('got', input('name? '))")
    terminal.until(lambda: terminal.lines()[0] == "name?")
    # The chip stands still while the host waits for its user.
    terminal.until_whole()
    terminal.type("Ada\n")
    terminal.until_progress(any_progress)
    terminal.order("import termios, tty; modes = tty.setcbreak(0)")
    terminal.until_whole()
    terminal.order("termios.tcsetattr(0, termios.TCSANOW, modes)")
    terminal.until_progress(any_progress)
    terminal.resize(ROWS + 5)
    terminal.until_progress(any_progress)
    terminal.order("os.kill(os.getpid(), signal.SIGKILL)")
    assert terminal.end() == -signal.SIGKILL and terminal.screen.margins is None
    assert terminal.lines() == ["name? Ada", "got Ada"]


def test_ctrl_z_gives_the_shell_a_whole_terminal_and_a_job_in_the_background_shows_nothing(open_terminal):
    script = f"set -m; {shlex.join(exec_command())}; echo stopped; read; bg; read; fg; echo status $?"
    terminal = open_terminal(["bash", "-c", script])
    terminal.until_progress()
    terminal.type("\x1a")
    terminal.until(lambda: "stopped" in terminal.lines())
    terminal.until_whole()
    terminal.received = b""
    terminal.type("\n")
    terminal.order("count(); time.sleep(1); count(); time.sleep(1); print('ran on')")
    terminal.until(lambda: "ran on" in terminal.lines())
    assert b"\x1b" not in terminal.received
    terminal.type("\n")
    terminal.until_progress()
    terminal.order("sys.exit(3)")
    assert terminal.end() == 0 and terminal.lines()[-1] == "status 3"


@pytest.mark.parametrize(
    ("options", "variables", "seconds"),
    [([], {}, 0), (["--quiet"], {}, 4), ([], {"TTSIM_QUIET": "1"}, 4), ([], {"TERM": "dumb"}, 4)],
    ids=["short", "flag", "variable", "dumb"],
)
def test_a_short_or_quiet_run_and_a_dumb_terminal_show_nothing(open_terminal, options, variables, seconds):
    terminal = open_terminal(exec_command(*options), **variables)
    terminal.order(f"time.sleep({seconds}); count(); time.sleep({seconds} / 4); sys.exit()")
    assert (terminal.end(), terminal.received) == (0, b"")


def test_a_file_in_the_place_of_stderr_gets_nothing(open_terminal, tmp_path):
    with (tmp_path / "log").open("w") as log:
        terminal = open_terminal(exec_command(), stderr=log)
    terminal.order("time.sleep(4); count(); time.sleep(1); sys.exit()")
    assert (terminal.end(), terminal.received, (tmp_path / "log").read_text()) == (0, b"", "")
