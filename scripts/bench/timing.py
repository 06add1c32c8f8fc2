"""Timing contenders in turn, and printing tables."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def take_turns(contenders: Mapping[str, Callable[[int], float]], rounds: int = 3) -> dict[str, float]:
    """The median of what each measures. Each is told the round's number, so that it can use new inputs."""
    results = [{name: measure(number) for name, measure in contenders.items()} for number in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in contenders}


def run_command(command: Sequence[object]) -> tuple[float, float]:
    """Seconds from start to exit, and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, peak_memory(process.pid))
        time.sleep(0.005)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak


def peak_memory(pid: int | None = None) -> float:
    """In MB, from Linux's own count. getrusage would include the peak of the process that started this one."""
    with open(f"/proc/{pid or os.getpid()}/status") as status:  # noqa: PTH123
        return next((int(line.split()[1]) / 1000 for line in status if line.startswith("VmHWM")), 0.0)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n" + table(header, rows), flush=True)
