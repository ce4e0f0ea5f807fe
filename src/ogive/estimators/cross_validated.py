"""The estimator that chooses its penalty by cross-validation."""

import warnings
from dataclasses import replace
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from ogive.engine import Array, ElasticNet, Fit, Settings
from ogive.estimators.fold_scores import FoldScorer, accepts_weights
from ogive.estimators.linear_classifier import LinearClassifier
from ogive.estimators.parameters import check_parameters, is_unset, make_net, make_settings, named_l1_ratio
from ogive.estimators.path import finite_Cs, stacked
from ogive.estimators.solving import solve, solve_path, thread_limit, warn_unless_converged
from ogive.inputs import Training, read_training
from ogive.size_limit import require_room_for


class LogisticRegressionCV(LinearClassifier):
    """`LogisticRegression` with C and `l1_ratio` chosen by cross-validation: a drop-in for scikit-learn's.

    Parameters that are not listed are those of `LogisticRegression`.

    Parameters
    ----------
    Cs : int or list of floats, default=10
        The values of C to try. A count gives a grid from 1e-4 to 1e4, even in logarithm.
    alphas : int or list of floats, default=10
        The values of `1 / C` to try, in place of `Cs`.
    l1_ratios : list of floats, optional
        The values of `l1_ratio` to try. By default only 0, the ridge.
    cv : int, splitter or iterable of splits, optional
        By default 5 stratified folds. Pass `groups` to `fit` with metadata routing enabled.
    scoring : str or callable, optional
        By default the choice is made by log loss, and `score` gives accuracy.
    refit : bool, default=True
        Fit all rows with the best values. Otherwise average each fold's best fit.
    use_legacy_attributes : bool, default=True
        Shape the attributes as scikit-learn 1.9 does by default. False gives the shapes below.

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_, l1_ratios_ : array
    scores_, n_iter_ : array of shape (n_folds, n_l1_ratios, n_Cs)
    coefs_paths_ : array of shape (n_folds, n_l1_ratios, n_Cs, 1 or n_classes, n_coefficients)
        With the intercept, if there is one, as a last coefficient.
    """

    # Weights given to `score` are the scorer's alone.
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any) -> Self:
        """Cross-validate and fit. With metadata routing, `params` go to the splitter and the scorer."""
        check_parameters(type(self).__name__, vars(self))
        ratios = self._ratios()
        training = read_training(X, y, sample_weight, offset, self.class_weight, self.fit_intercept)
        split_params, score_params = self._route("fit", training.sample_weight, params)
        labels = training.outcome.classes[training.outcome.codes]
        folds = list(check_cv(self.cv, labels, classifier=True).split(X, labels, **split_params))
        if not folds:
            raise ValueError("cv gave no splits. If it is a generator that was used up, pass a list instead.")
        Cs = self._grid(len(folds) * len(ratios) * prod(training.loss.shape))
        net = make_net(training.columns, 0.0, self.standardize, self.penalty_factor, self.bounds)
        nets = [replace(net, l1_ratio=ratio) for ratio in ratios]
        settings = make_settings(self.tol, self.max_iter, self.verbose - 1 if self.verbose else 0)
        scorer = FoldScorer(self._scoring, X, training, score_params)
        with thread_limit(self.n_jobs), training.columns.naming_bad_values():
            fits, scores = self._cross_validate(training, folds, nets, Cs, settings, scorer)
            best = self._best(scores)
            ratio_at, C_at = np.divmod(best, len(Cs))
            coef = np.mean(
                [fits[fold * scores[0].size + place].coef for fold, place in enumerate(best)], axis=0
            )
            if self.refit:
                C, ratio = Cs[C_at[0]], ratios[ratio_at[0]]
                coef = solve(training, nets[ratio_at[0]], C, settings, coef).coef
            else:
                C, ratio = Cs[C_at].mean(), np.take(ratios, ratio_at).mean()
        self._keep(X, training, coef)
        self.Cs_, self.l1_ratios_ = Cs, np.array(ratios)
        self._keep_search(training, fits, scores, float(C), float(ratio))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """The value of `scoring` on these rows, or the accuracy if there is none."""
        _, params = self._route("score", sample_weight, score_params)
        return get_scorer(self._scoring or "accuracy")(self, X, y, **params)

    def get_metadata_routing(self) -> MetadataRouter:
        scorer = get_scorer(self._scoring or "neg_log_loss")
        if self._scoring is None and get_config()["enable_metadata_routing"]:
            scorer.set_score_request(sample_weight=True)
        to_scorer = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(scorer=scorer, method_mapping=to_scorer)
        )

    @property
    def alpha_(self) -> Any:
        """`1 / C_`."""
        return 1 / self.C_

    @property
    def alphas_(self) -> Array:
        """`1 / Cs_`."""
        return 1 / self.Cs_

    def _grid(self, coefficients_for_each: int) -> Array:
        Cs = self.Cs
        if is_unset(Cs, 10):
            Cs = 1 / np.array(self.alphas, dtype=np.float64) if np.ndim(self.alphas) else self.alphas
        elif not is_unset(self.alphas, 10):
            raise ValueError("You must set either 'alphas' or 'Cs', which are 1 / alphas, but not both.")
        require_room_for((len(Cs) if np.ndim(Cs) else int(Cs)) * coefficients_for_each)
        return finite_Cs(Cs) if np.ndim(Cs) else np.logspace(-4, 4, Cs)

    @property
    def _scoring(self) -> Any:
        return None if self.scoring == "warn" else self.scoring

    def _given_ratios(self) -> list[float]:
        return [] if self.l1_ratios is None or isinstance(self.l1_ratios, str) else list(self.l1_ratios)

    def _ratios(self) -> list[float]:
        if self.penalty is None:
            raise ValueError("penalty=None leaves nothing to choose. Use LogisticRegression(C=numpy.inf).")
        given = self._given_ratios()
        named = named_l1_ratio(self.penalty, bool(given))
        if named is not None and given not in ([], [named]):
            message = (
                f"l1_ratios parameter is only used when penalty is 'elasticnet'. Got (penalty={self.penalty})"
            )
            warnings.warn(message, stacklevel=3)
        return [float(ratio) for ratio in given or [0.0]] if named is None else [named]

    def _route(self, method: str, sample_weight: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """The parameters for the splitter and those for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **params, **weights)
            return routed.splitter.split if method == "fit" else {}, routed.scorer.score
        if params:
            raise ValueError(
                f"Passing {sorted(params)} to {type(self).__name__}.{method} is only supported if "
                "enable_metadata_routing=True. Call sklearn.set_config(enable_metadata_routing=True) first."
            )
        if weights and not accepts_weights(get_scorer(self._scoring or "accuracy")):
            warnings.warn(
                "The scorer takes no sample_weight, so the held-out rows count equally.", stacklevel=3
            )
            return {}, {}
        return {}, weights

    def _cross_validate(
        self,
        training: Training,
        folds: list[tuple[Any, Any]],
        nets: list[ElasticNet],
        Cs: Array,
        settings: Settings,
        scorer: FoldScorer,
    ) -> tuple[list[Fit], Array]:
        """The fits, in the order of the flattened scores, which are indexed by fold, ratio and C."""
        loss, fits, scores = training.loss, [], np.empty((len(folds), len(nets), len(Cs)))
        every_row = np.arange(loss.design.n_rows)
        for fold, (train, test) in enumerate(folds):
            # A fold is a set of weights, so X is not copied and held-out rows enter no scaling.
            weights = loss.likelihood.weights * np.bincount(every_row[train], minlength=len(every_row))
            if not weights.any():
                raise ValueError(f"Fold {fold} has no training row with any weight. Use other splits.")
            for index, net in enumerate(nets):
                path = solve_path(training, loss.reweighted(weights), net, Cs, settings)
                scores[fold, index] = scorer(path, every_row[test])
                fits += path
            if self.verbose:
                print(f"fold {fold + 1} of {len(folds)}  best score {scores[fold].max():.6g}", flush=True)
        warn_unless_converged(fits, settings)
        return fits, scores

    def _best(self, scores: Array) -> Array:
        """Each fold's choice, as a place in its flattened scores. Undefined scores get no vote."""
        scores = scores.reshape(len(scores), -1)
        is_scored = ~np.isnan(scores).all(axis=1)
        if not is_scored.any():
            raise ValueError(
                "The score is undefined in every fold. Use stratified folds, or another scoring."
            )
        scores = np.where(np.isnan(scores), -np.inf, scores)
        overall = scores[is_scored].sum(axis=0).argmax()
        return np.where(is_scored & (not self.refit), scores.argmax(axis=1), overall)

    def _keep_search(
        self, training: Training, fits: list[Fit], scores: Array, C: float, ratio: float
    ) -> None:
        slopes, intercepts = stacked(fits, training.columns)
        paths = np.concatenate((slopes, intercepts[:, :, None]), axis=2) if self.fit_intercept else slopes
        self.coefs_paths_: Any = paths.reshape(scores.shape + paths.shape[1:])
        self.n_iter_ = np.array([each.n_iter for each in fits], dtype=np.int32).reshape(scores.shape)
        self.scores_: Any = scores
        self.C_: Any = C
        self.l1_ratio_: Any = ratio
        if self.use_legacy_attributes in (True, "warn"):
            self._reshape_as_legacy()

    def _reshape_as_legacy(self) -> None:
        """An entry for each class, C before the ratio, and no axis for ratios that were not given."""
        classes = self.classes_[-len(self.coef_) :]
        ratios = slice(None) if self._given_ratios() else 0
        scores, paths = (
            self.scores_.swapaxes(1, 2)[:, :, ratios],
            self.coefs_paths_.swapaxes(1, 2)[:, :, ratios],
        )
        self.scores_ = dict.fromkeys(classes, scores)
        self.coefs_paths_ = {label: paths[..., index, :] for index, label in enumerate(classes)}
        self.n_iter_ = self.n_iter_.swapaxes(1, 2)[None, :, :, ratios]
        self.C_, self.l1_ratio_ = np.full(len(classes), self.C_), np.full(len(classes), self.l1_ratio_)

    def _strength(self) -> tuple[float, float]:
        return float(np.ravel(self.C_)[0]), float(np.ravel(self.l1_ratio_)[0])
