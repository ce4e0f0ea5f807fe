"""Each command beside pandas_script.py: seconds and peak memory of the whole process.

python -m benchmarks.commands FOLDER 5k_x_50.csv 2M.parquet --calls fit predict

A file is named by a key of SHAPES and a format, and is written into FOLDER the first time.
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

# Rows, numeric columns, the levels of each text column, and classes.
SHAPES = {
    "150": (150, 4, (), 3),
    "5k_x_50": (5000, 47, (3, 5, 8), 2),
    "50k_x_50": (50_000, 47, (3, 5, 8), 2),
    "20k_x_2000": (20_000, 2000, (), 2),
    "100_classes": (20_000, 20, (), 100),
    "1000_levels": (60_000, 6, (1000, 40), 2),
    "2M": (2_000_000, 16, (3, 7, 12, 25), 2),
    "2M_with_id": (2_000_000, 16, (3, 7, 12, 25), 2),
    "20M": (20_000_000, 16, (3, 7, 12, 25), 2),
}
# The arguments of ogive, and those that the script needs as well or instead.
CALLS = {
    "fit": ("fit {file} --target y --out {model}",) * 2,
    "ridge": ("fit {file} --target y --C 1", "fit {file} --target y"),
    "errors": ("fit {file} --target y", "errors {file} --target y"),
    "report": ("fit {file} --target y --report report.html",) * 2,
    "predict": ("predict {model} {file} --out scores.{scores}",) * 2,
    "evaluate": ("evaluate {model} {file}", "evaluate {model} {file} --target y"),
    "separable": ("separable {file} --target y",) * 2,
    "export": ("export {model} --sql postgres", "export {model}"),
}
TOOLS = {"ogive": ["-m", "ogive"], "script": [str(Path(__file__).with_name("pandas_script.py").resolve())]}


def table(n_rows, n_numbers, n_levels, n_classes):
    """Correlated numbers in their own units, and levels of unequal frequency."""
    rng = np.random.default_rng(n_rows + n_numbers)
    X = rng.standard_normal((n_numbers, n_rows)) + 0.7 * rng.standard_normal(n_rows)
    scores = X.T @ rng.normal(0, n_numbers**-0.5, (n_numbers, n_classes))
    columns = {f"x{at}": ((x + at % 5) * 10 ** (at % 3)).round(3) for at, x in enumerate(X)}
    for at, count in enumerate(n_levels):
        shares = 1 / np.arange(3, count + 3)
        codes = rng.choice(count, n_rows, p=shares / shares.sum())
        scores += rng.normal(0, 0.3, (count, n_classes))[codes]
        columns[f"group{at}"] = pd.Categorical.from_codes(codes, [f"level {k}" for k in range(count)])
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(columns | {"y": pd.Categorical.from_codes(y, [f"c{k}" for k in range(n_classes)])})


def write(path):
    import pyarrow as pa
    from pyarrow import csv, parquet

    frame = table(*SHAPES[path.stem])
    if path.stem.endswith("_with_id"):
        frame.insert(0, "id", "C" + frame.index.astype(str))
    if path.suffix == ".xlsx":
        return frame.to_excel(path, index=False)
    plain = pa.Table.from_pandas(frame.astype(dict.fromkeys(frame.select_dtypes("category"), str)))
    if path.suffix == ".parquet":
        return parquet.write_table(plain, path)
    return csv.write_csv(plain, path, csv.WriteOptions(quoting_style="none"))


def measured(command, folder):
    start = time.perf_counter()
    with open(folder / "output.txt", "w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "output.txt").read_text())
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def compare(path, call, tools, repeats):
    scores, found = "parquet" if path.suffix == ".parquet" else "csv", {}
    for tool in tools:
        text = CALLS[call][tool == "script"].format(
            file=path.name, model=f"{path.stem}.{tool}", scores=scores
        )
        command = [sys.executable, *TOOLS[tool], *text.split()]
        found[tool] = min(measured(command, path.parent) for _ in range(repeats))
    figures = [f"{tool} {seconds:.2f} s, {peak:.0f} MB" for tool, (seconds, peak) in found.items()]
    ratio = [f"{found['script'][0] / found['ogive'][0]:.2f}x"] if len(found) == 2 else []
    print(" | ".join([call, path.name, *figures, *ratio]), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--calls", nargs="*", choices=CALLS, default=CALLS, help="others need fit's model")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    # As pip does on installing. The libraries need their bytecode too, which uv leaves to the first import.
    compileall.compile_dir(Path(find_spec("ogive").origin).parent, quiet=1)
    for path in (arguments.folder / name for name in arguments.files):
        if not path.exists():
            # In a process of its own, since a child's peak memory starts at that of its parent.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write, path).result()
        for call in arguments.calls:
            compare(path, call, arguments.tools, arguments.repeats)
