"""Run a pattern or a schema in a process of its own, which ends itself if that takes too long.

A thread can't be stopped, and either can take for ever in many ways: backtracking, references
that fan out, or `uniqueItems` on a long array. Processes are reused, so a check costs little.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import Literal

from adjudge.errors import InputError

TIME_LIMIT = 2.0
_PROCESSES = 2
_STOPS_A_MINUTE = 3

_slots = threading.Semaphore(_PROCESSES)
_idle: list[subprocess.Popen[bytes]] = []


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        process.kill()


def _take() -> subprocess.Popen[bytes]:
    with contextlib.suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _stop(process)
        return process
    return _start()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())


def _forget() -> None:
    global _slots, _idle
    _slots, _idle = threading.Semaphore(_PROCESSES), []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)


def _exchange(request: object) -> bytes:
    """A line of JSON, or nothing if the process ended itself."""
    process, line = _take(), b""
    assert process.stdin and process.stdout
    try:
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        line = process.stdout.readline()
    finally:
        (_idle.append if line else _stop)(process)
    return line


class TimedCheck:
    """One metric's checks. If they keep running out of time, the next ones fail at once."""

    def __init__(self, job: Literal["pattern", "schema"]) -> None:
        self.job = job
        self._stops: deque[float] = deque(maxlen=_STOPS_A_MINUTE)

    def __call__(self, *arguments: object) -> str | None:
        """What is wrong with the output, if anything. Raises if the check can't be made."""
        with _slots:
            if len(self._stops) == _STOPS_A_MINUTE and time.time() - self._stops[0] < 60:
                raise InputError(f"Not run: the {self.job} keeps running out of time.")
            if not (line := _exchange([self.job, TIME_LIMIT, arguments])):
                self._stops.append(time.time())
                raise InputError(f"The {self.job} was stopped: a check may take {TIME_LIMIT:g} s.")
        problem, refusal = json.loads(line)
        if refusal:
            raise InputError(f"The {self.job} can't be used: {refusal}")
        return None if problem is None else str(problem)
