"""Access to the reference material that lies beside the checkout."""

import json
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the folder ../shared is absent")


def case_names(pattern):
    return sorted(path.stem for path in (SHARED / "reference" / "cases").glob(f"{pattern}.json"))


def reference_case(name):
    """A case with R's answers, and its data."""
    case = json.loads((SHARED / "reference" / "cases" / f"{name}.json").read_text())
    path = (SHARED / "reference" / "data" / case["data"]).with_suffix(".csv")
    return case, pd.read_csv(path, float_precision="round_trip", keep_default_na=False)


def hard_input(name):
    """A hard input's settings and expected values, and its data."""
    case = json.loads((SHARED / "hard-inputs" / "cases.json").read_text())[name]
    return case, pd.read_csv(SHARED / "hard-inputs" / f"{name}.csv", float_precision="round_trip")
