"""Times one tool on one workload, in a process of its own, and prints the result as JSON."""

import json
import sys
import time
import warnings

import numpy as np

from benchmarks.workloads import Workload, all_workloads

PEER_GAP = 1e-6
TOLERANCES = [10 ** (-half / 2) for half in range(-2, 29)]


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call) -> float:
    """The best of at least 2 runs, and of more while they are quick."""
    times = []
    while len(times) < 2 or (sum(times) < 1.5 and len(times) < 2000):
        times.append(timed(call)[0])
    return min(times)


def run_ogive(workload: Workload, data) -> dict:
    call = workload.tools["ogive"](data, None)
    result = call()
    report = {"seconds": best_time(call)}
    if workload.objective:
        for key, each in (("objective", result), ("optimum", workload.tools["ogive"](data, 1e-7)())):
            report[key] = np.atleast_1d(workload.objective(data, each)).tolist()
    return report


def run_peer(workload: Workload, data, name: str, optimum: list[float], budget: float, first: float) -> dict:
    """Tighten the tolerance from `first` until the gap is reached, or a run takes longer than `budget`."""
    if not workload.objective:
        call = workload.tools[name](data, None)
        call()
        return {"seconds": best_time(call)}
    last_gap, skip = None, False
    for tolerance in (each for each in TOLERANCES if each <= first * 1.01):
        if skip:
            skip = False
            continue
        call = workload.tools[name](data, tolerance)
        seconds, result = timed(call)
        objective = np.atleast_1d(workload.objective(data, result))
        gap = float(np.max(objective / optimum - 1))
        if gap <= PEER_GAP:
            return {"seconds": best_time(call), "tolerance": tolerance, "objective": objective.tolist()}
        if seconds > budget and last_gap is not None:
            break
        last_gap, skip = gap, gap > 1e4 * PEER_GAP
    return {"gave_up_after": seconds, "gap": gap}


def main() -> None:
    request = json.load(sys.stdin)
    warnings.simplefilter("ignore")
    workload = all_workloads()[request.pop("workload")]
    data = workload.load()
    report = run_ogive(workload, data) if request["name"] == "ogive" else run_peer(workload, data, **request)
    print("\n" + json.dumps(report))


if __name__ == "__main__":
    main()
