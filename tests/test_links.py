import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive


def test_textbook_values():
    assert ogive.sigmoid(0) == 0.5
    assert ogive.odds(0.75) == 3
    assert ogive.probability(3) == 0.75
    assert ogive.logit(0.75) == pytest.approx(np.log(3))


def test_extremes():
    assert_array_equal(ogive.sigmoid([-np.inf, -1e6, 1e6, np.inf]), [0, 0, 1, 1])
    assert_allclose(ogive.sigmoid([-700, -40]), np.exp([-700, -40]), rtol=1e-15)
    assert_allclose(
        ogive.logit([0, 1e-300, 0.5 + 2**-40, 1]), [-np.inf, np.log(1e-300), 2**-38, np.inf], rtol=1e-15
    )
    assert_array_equal(ogive.odds([0, 1e-300, 1]), [0, 1e-300, np.inf])
    assert_array_equal(ogive.probability([0, 1e-300, 1e308, np.inf]), [0, 1e-300, 1, 1])


@pytest.mark.parametrize("function", [ogive.sigmoid, ogive.logit, ogive.odds, ogive.probability])
def test_a_column_keeps_its_index_and_its_gaps(function):
    result = function(pd.Series([0.25, np.nan], index=["a", "b"]))
    assert result.isna().to_dict() == {"a": False, "b": True}


@pytest.mark.parametrize(
    ("function", "value"), [(ogive.logit, 75), (ogive.odds, -0.1), (ogive.probability, -2)]
)
def test_values_out_of_range_are_refused(function, value):
    with pytest.raises(ValueError, match=r"between 0 and 1|negative"):
        function(value)
