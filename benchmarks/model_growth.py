"""The time and peak memory of a model's calls at one size and at ten times that, as a Markdown table."""

import tracemalloc
from functools import partial

import ogive
from benchmarks.run import duration
from benchmarks.worker import timed
from benchmarks.workloads.model_fits import formula, in_clusters
from benchmarks.workloads.ordinal_and_conditional import graded, matched

WARM_UP, SIZES = 60_000, (200_000, 2_000_000)


def calls(n_rows):
    frame = in_clusters(n_rows, 20, 20)
    fit = partial(ogive.fit, formula(frame), frame)
    model = fit()
    return {
        "`ogive.fit`": fit,
        "with clusters": partial(fit, cluster="site"),
        "Firth's method": partial(fit, method="firth"),
        "lasso, choosing C": partial(fit, method="lasso"),
        "ordinal, 10 numbers": partial(ogive.fit, "y ~ .", graded(n_rows, 10, 5), order=range(5)),
        "conditional, 10 numbers": partial(ogive.fit, "y ~ .", matched(n_rows, 10, 5, 1), strata="set"),
        "`term_tests`": model.term_tests,
        "`marginal_effects`": model.marginal_effects,
        "`influence`": model.influence,
        "`evaluate`": lambda: model.evaluate(frame).to_dict(),
        "`validate`, 4 resamples": partial(model.validate, 4),
    }


def cost(call):
    """Memory comes from a second run, since tracing slows it."""
    seconds = timed(call)[0]
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{duration(seconds)}, {peak / 1e6:.0f} MB"


def main():
    _, *columns = ({name: cost(call) for name, call in calls(size).items()} for size in (WARM_UP, *SIZES))
    print("| call |", *(f"{size:,} rows |" for size in SIZES))
    print("| --- " * (1 + len(SIZES)) + "|")
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]} |" for column in columns))


if __name__ == "__main__":
    main()
