"""A pytest plugin that runs scikit-learn's own tests of logistic regression on ogive's classes."""

import re

import pytest
import sklearn.linear_model

import ogive

# A pattern for the start of a test's name, and why ogive differs there.
DIFFERENCES = {
    "check_solver_option|liblinear_multiclass_raises|tags": "every solver name works everywhere",
    "large_sparse_matrix|liblinear_with_large_values": "64-bit indices and huge values are accepted",
    "liblinear_dual_random_state": "no fit is random",
    "max_iter|newton_cholesky_fallback_to_lbfgs": "they expect the wording of one solver's warning",
    "dtype_match": "coefficients are float64, since float32 cannot hold the intercept of a column of years",
    r"warm_start_newton_solver\[(inf|0)-.*": "Iris is separated, so an unpenalised fit returns the limit",
    r"\w+_deprecated|lr_scoring_warns|logisticregression(cv)?_warns_with_.*": "nothing is deprecated",
    "logistic_regression_(.*callback.*|passing_params_without_enabling_metadata_routing)": (
        "scikit-learn's callbacks, and their metadata, are not supported"
    ),
    "equivalence_of_default_C_and_alpha": "a grid may not hold an infinite C",
    "logistic_regression_array_api_.*": "GPU arrays are not supported",
    "logistic_cv_multinomial_score|logreg_predict_proba_multinomial|get_default_scorer": (
        "they call private parts of scikit-learn's classes"
    ),
}


def pytest_configure():
    # From 1.10 the tests count on two new defaults, which shape the attributes. ogive keeps those of 1.9.
    if sklearn.linear_model.LogisticRegressionCV().use_legacy_attributes == "deprecated":
        ogive.LogisticRegressionCV.__init__.__kwdefaults__.update(
            use_legacy_attributes=False, l1_ratios=(0.0,)
        )
    sklearn.linear_model.LogisticRegression = ogive.LogisticRegression
    sklearn.linear_model.LogisticRegressionCV = ogive.LogisticRegressionCV


def pytest_collection_modifyitems(items):
    for item in items:
        assert item.module.LogisticRegression is ogive.LogisticRegression
        for pattern, reason in DIFFERENCES.items():
            if re.match(rf"test_({pattern})(\[|\]|$)", item.name):
                item.add_marker(pytest.mark.skip(reason=reason))
