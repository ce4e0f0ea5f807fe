import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import simulate
from threadpoolctl import threadpool_info, threadpool_limits

import ogive
from ogive.engine.threads import own_threads, run_tasks


def coef_of(classes=2, **settings):
    return ogive.LogisticRegression(**settings).fit(*simulate(60_000, 30, classes)).coef_


def threads_used():
    return set(run_tasks(lambda _: threading.Event().wait(0.002) or threading.get_ident(), range(16)))


@pytest.mark.parametrize("settings", [{}, {"classes": 3}, {"l1_ratio": 1.0, "C": 0.01}])
def test_thread_count_changes_no_bit(settings):
    with threadpool_limits(1):
        alone = coef_of(**settings)
    assert_array_equal(coef_of(**settings), alone)


def test_limits_are_respected():
    with threadpool_limits(1):
        assert threads_used() == {threading.get_ident()}
    with own_threads(1):
        assert threads_used() == {threading.get_ident()}


def test_concurrent_fits_agree_and_give_blas_its_threads_back():
    expected, before = coef_of(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for coef in pool.map(coef_of, [2] * 8):
            assert_array_equal(coef, expected)
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_after_fork():
    expected = coef_of()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(coef_of).get(timeout=120), expected)


def test_interrupt_abandons_the_waiting_tasks():
    started = []

    def task(index):
        started.append(index)
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        threading.Event().wait(0.005)

    with pytest.raises(KeyboardInterrupt):
        run_tasks(task, range(1000))
    assert len(started) < 500


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX paths")
def test_works_where_no_cache_can_be_written(tmp_path):
    package = shutil.copytree(
        Path(ogive.__file__).parent, tmp_path / "ogive", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the folder's place stops even the superuser.
    for folder in [path for path in package.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), "/dev/null/none")
    program = (
        "import ogive; print(ogive.LogisticRegression(C=1e12).fit([[0]] * 4 + [[1]] * 4, {}).coef_[0, 0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program.format([0, 0, 0, 1, 0, 1, 1, 1])],
        env=os.environ | nowhere,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(np.log(9))
    assert not list(package.rglob("*.nbi"))
