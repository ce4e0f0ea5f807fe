"""Runs workloads side by side with their peers, and prints a Markdown table."""

import argparse
import fnmatch
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.worker import TOLERANCES
from benchmarks.workloads import Workload, all_workloads

ROOT = Path(__file__).resolve().parents[1]
# The first touch of fresh memory is slow on some virtual machines, which would handicap tools that copy X.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "17179869184"}
HEADER = (
    "| workload | fastest peer | its time | its gap | ogive | its gap | ratio | target |\n"
    + "| --- " * 8
    + "|"
)


def ask(python: str, **request) -> dict:
    done = subprocess.run(
        [python, "-m", "benchmarks.worker"],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | KEEP_MEMORY,
    )
    if done.returncode:
        return {"error": done.stderr.strip().rsplit("\n", 1)[-1]}
    return json.loads(done.stdout.splitlines()[-1])


def measure(workload: Workload, peer_python: str, earlier: dict) -> dict:
    """Peers that `earlier` showed to be far behind are not run again, and the others resume their search."""
    results = {"ogive": ask(sys.executable, workload=workload.name, name="ogive")}
    if "error" in results["ogive"]:
        return results
    optimum, budget = results["ogive"].get("optimum"), 60.0
    leader = min(
        (each.get("seconds", np.inf) for name, each in earlier.items() if name != "ogive"), default=0
    )
    for name in [name for name in workload.tools if name != "ogive"]:
        before = earlier.get(name, {})
        if before.get("seconds", before.get("gave_up_after", 0)) > 1.5 * leader > 0:
            results[name] = before
            continue
        first = before.get("tolerance", TOLERANCES[0])
        results[name] = ask(
            peer_python, workload=workload.name, name=name, optimum=optimum, budget=budget, first=first
        )
        budget = min(budget, 1.2 * results[name].get("seconds", budget))
    return results


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * size:.3g} {unit}"


def table_row(workload: Workload, results: dict) -> tuple[str, float | None]:
    ours = results["ogive"]
    peers = {name: each for name, each in results.items() if name != "ogive" and "seconds" in each}
    if not peers:
        return f"| {workload.name} | not measured |", None
    name = min(peers, key=lambda name: peers[name]["seconds"])
    gaps = ["", ""]
    if workload.objective:
        optimum = np.min([ours["optimum"], *(each["objective"] for each in (ours, *peers.values()))], axis=0)
        gaps = [f"{np.max(each['objective'] / optimum - 1):.0e}" for each in (peers[name], ours)]
    ratio = peers[name]["seconds"] / ours["seconds"]
    cells = [
        workload.name,
        name,
        duration(peers[name]["seconds"]),
        gaps[0],
        duration(ours["seconds"]),
        gaps[1],
    ]
    return "| " + " | ".join([*cells, f"{ratio:.1f}x", f"{workload.target:g}x"]) + " |", ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names of workloads, with * as a wildcard")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="the Python in which the peers are installed"
    )
    parser.add_argument(
        "--record", type=Path, help="a JSON file of every tool's result, which speeds up a rerun"
    )
    arguments = parser.parse_args()
    record = (
        json.loads(arguments.record.read_text()) if arguments.record and arguments.record.exists() else {}
    )
    print(HEADER)
    ratios = []
    for name, workload in all_workloads().items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns):
            record[name] = measure(workload, arguments.peer_python, record.get(name, {}))
            for tool, result in record[name].items():
                if "error" in result:
                    print(f"{name}: {tool} failed: {result['error']}", file=sys.stderr)
            row, ratio = table_row(workload, record[name])
            print(row, flush=True)
            ratios += [ratio] if ratio else []
            if arguments.record:
                arguments.record.write_text(json.dumps(record))
    if len(ratios) > 1:
        print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.1f}x")


if __name__ == "__main__":
    main()
