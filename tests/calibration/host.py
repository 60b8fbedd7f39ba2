"""Runs many rows in one TT-NN process under `ttsim exec`. The process's side is in `host_process`."""

import dataclasses
import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from builds import TESTS

from .registry import Hosted, Session
from .rows import NotBuilt, Row
from .tools import Bench, Word, explain, ttnn_environment

Task = tuple[Row, Hosted]


def run_session(bench: Bench, session: Session, tasks: Sequence[Task]) -> Iterator[tuple[Row, float | NotBuilt]]:
    """A row that ends its process fails alone: a new process takes the rest."""
    while tasks:
        folder = bench.scratch("host")
        opened, answers, failure = _run_process(bench, folder, session, tasks)
        path = folder / "stats.json"
        stats = json.loads(path.read_text()) if path.exists() else None
        for (row, hosted), answer in zip(tasks, answers, strict=False):
            yield row, _value(row, hosted, answer, stats)
        tasks = tasks[len(answers) :]
        lost = 1 if opened else len(tasks)
        for row, _ in tasks[:lost]:
            yield row, NotBuilt(failure)
        tasks = tasks[lost:]


def _value(row: Row, hosted: Hosted, answer: dict[str, Any], stats: dict[str, Any] | None) -> float | NotBuilt:
    if "failure" in answer:
        return NotBuilt(answer["failure"])
    if hosted.finish is None:
        return float(answer["value"])
    if stats is None:
        return NotBuilt("its process ended without writing statistics")
    try:
        return hosted.finish(row, answer["value"], stats)
    except NotBuilt as reason:
        return reason


def _run_process(
    bench: Bench, folder: Path, session: Session, tasks: Sequence[Task]
) -> tuple[bool, list[dict[str, Any]], str]:
    """Whether the device opened, the answers so far, and why there are no more."""
    request, answers, log = folder / "request.json", folder / "answers.jsonl", folder / "log"
    rows = [{"function": hosted.function, "row": dataclasses.asdict(row)} for row, hosted in tasks]
    request.write_text(json.dumps({**dataclasses.asdict(session), "device": dict(session.device), "rows": rows}))
    stats: list[Word] = ["--stats", folder / "stats.json", "--stats-detail"]
    stats = stats if any(hosted.finish for _, hosted in tasks) else []
    program: list[Word] = [ttnn_environment() / "bin/python", "-m", f"{__package__}.host_process", request, answers]
    dispatch = {"TT_METAL_SLOW_DISPATCH_MODE": "1"} if session.slow_dispatch else {}
    environment = bench.environment({"PYTHONPATH": str(TESTS), **dispatch, **dict(session.variables)})
    command = bench.command("exec", tasks[0][0].arch, *session.options, *stats, "--", *program)
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        ended = _wait_while_answering(process, answers, bench.timeout)
    finally:
        process.kill()
        process.wait()
    said = log.read_text(errors="replace")
    if bench.verbose:
        print(said, end="")
    failure = explain("TT-NN", process.returncode, said) if ended else f"TT-NN took over {bench.timeout:g} s"
    lines = answers.read_text().splitlines() if answers.exists() else []
    return answers.exists(), [json.loads(line) for line in lines], failure


def _wait_while_answering(process: subprocess.Popen[bytes], answers: Path, timeout: float) -> bool:
    """The time limit starts anew with each answer. Returns whether the process ended."""
    size, since = None, time.monotonic()
    while time.monotonic() - since < timeout:
        try:
            process.wait(1)
        except subprocess.TimeoutExpired:
            if answers.exists() and answers.stat().st_size != size:
                size, since = answers.stat().st_size, time.monotonic()
        else:
            return True
    return False
