"""The recipe for partitions: the same methods on a partitioned loss, less those that need every row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ogive import engine
from ogive.engine import ElasticNet, Loss, Penalty, Settings
from ogive.engine.inference import redundant_columns
from ogive.engine.partitions import Partitions, partitioned_loss
from ogive.model.data.rows import observe
from ogive.model.data.splits import shares_for
from ogive.model.errors import ModelError, argument
from ogive.model.estimation.fitted import Fitted
from ogive.model.estimation.matrix import Matrix, build_matrix, layout
from ogive.model.estimation.penalised import search_on
from ogive.model.estimation.recipe import (
    FOR_TABLES,
    Recipe,
    finished,
    loss_on,
    require_defined,
    require_within_reach,
)
from ogive.model.formula.encoding import Encoder
from ogive.model.formula.schema import Schema
from ogive.model.options import PENALISED
from ogive.model.outcome import Outcome
from ogive.model.partitioned.census import cluster_keys
from ogive.model.partitioned.learning import Rows
from ogive.model.partitioned.observations import Part, PartitionedObservations, loss_of
from ogive.model.partitioned.refusals import check_size
from ogive.model.record import Roles, Search
from ogive.model.variables import Array
from ogive.separability import SeparationUndecidedError, fit_overlapping
from ogive.separability.partitioned import find_partitioned_separation, spanning_sample

# A refit starts next to its optimum, and only has to predict.
_REFIT = Settings(rough=True)


@dataclass(frozen=True)
class PartitionedRecipe(Recipe):
    roles: Roles

    def fit(self, observations: Any, whole: Fitted | None = None) -> Fitted:
        """`observations` is a `Census`."""
        with engine.own_threads():
            blank = self._encoded(observations, None)
            if self.options.method in PENALISED:
                return self._penalised(blank, self.options.method, None)
            try:
                return self._unpenalised(blank, None)
            except SeparationUndecidedError as error:
                return self._instead(blank, f"Separation could not be decided: {error.reason}", None)

    def _encoded(self, census: Any, whole: Fitted | None) -> Fitted:
        schema, outcome = census.schema, census.outcome
        check_size(schema.size, 1 if outcome.is_binary else len(outcome.classes))
        parts = census.parts.map(_encode, schema, outcome, self.roles, census.n_rows).kept()
        loss = partitioned_loss(parts.map(loss_of), census.n_rows, with_range=True)
        matrix = Matrix(loss.design, layout(schema, census.n_rows)[2])
        require_within_reach(matrix, schema, needs_errors=self.options.method not in PENALISED)
        observations: Any = PartitionedObservations(
            outcome, parts, np.array([census.n_obs]), loss.likelihood.weights, census.n_clusters
        )
        return Fitted(observations, schema, matrix, np.empty(0, bool), loss, matrix.rows)

    def _unpenalised(self, blank: Fitted, whole: Fitted | None) -> Fitted:
        loss: Any = blank.loss
        sample, rows = spanning_sample(loss), blank.rows
        redundant = redundant_columns(sample.design, sample.likelihood.weights, np.argsort(rows[1:]))
        if len(redundant):
            kept = np.setdiff1d(np.arange(loss.design.n_columns), redundant)
            loss, sample = (each.on_design(each.design.select(kept)) for each in (loss, sample))
            rows = rows[np.append(0, kept + 1)]
        found = find_partitioned_separation(loss, sample)
        judged = replace(blank, separation=found, separation_rows=rows)
        if not found.separated:
            plain = fit_overlapping(loss, found, FOR_TABLES)
            return finished(replace(judged, loss=loss, rows=rows), "mle", plain, plain.coef)
        if self.options.method == "mle":
            finding = found.named(
                [blank.schema.names[row] for row in rows[1:]], blank.observations.outcome.classes
            )
            raise ModelError(
                f"{finding} Its limit cannot be fitted over partitions. Leave out what separates, or use "
                f"{argument('method', 'ridge')}."
            )
        return self._instead(judged, "Firth's method is impossible: it needs all rows in memory", None)

    def refit(self, fitted: Fitted, train: Partitions, share: float, seed: int) -> Array:
        """Coefficients from the rows of one split, which alone decide the scaling and any choice of C."""
        observations: Any = fitted.observations
        whole: Any = fitted.loss
        totals = observations.totals * share
        loss = whole.on_parts(train.map(loss_of), totals)
        if fitted.method not in PENALISED:
            return engine.fit(loss, Penalty.none(loss.design.n_columns), _REFIT, fitted.result.coef).coef
        blank = replace(fitted, loss=loss, observations=replace(observations, parts=train, totals=totals))
        # The split's own seed would hold the same clusters out again, and none of them is left.
        inner = replace(self, options=replace(self.options, seed=seed + 1))
        return inner._penalised(blank, fitted.method, fitted).result.coef

    def _search(self, net: ElasticNet, blank: Fitted) -> tuple[Search | None, Array | None]:
        observations: Any = blank.observations
        whole: Any = blank.loss
        shares = shares_for(whole.design.n_rows, whole.shape[0], len(observations.totals))
        trains: list[Loss] = []
        tests: list[Loss] = []
        for number in range(len(shares)):
            train, test = (
                side.map(loss_of) for side in observations.split(shares, number, self.options.seed)
            )
            held = test.reduce(_class_totals)
            if held.any() and (held < observations.totals * (1 - 1e-12)).all():
                trains.append(whole.on_parts(train, observations.totals - held))
                tests.append(whole.on_parts(test, held))
        return search_on(net, whole, trains, tests)


def _encode(rows: Rows, schema: Schema, outcome: Outcome, roles: Roles, n_rows: int) -> Part:
    index = pd.RangeIndex(len(rows.totals))
    observations = observe(outcome, rows.values, replace(roles, cluster=None), index.to_numpy(), index)
    encoder = Encoder(schema, rows.values, len(index))
    encoder.unscorable()
    require_defined(encoder, observations)
    loss = loss_on(build_matrix(encoder, rows.totals, n_rows).design, roles.offset, observations)
    clusters = None if roles.cluster is None else cluster_keys(rows.values[roles.cluster])
    return Part(rows.number, replace(observations, values={}, clusters=clusters, positions=np.empty(0)), loss)


def _class_totals(loss: Loss) -> Array:
    return loss.likelihood.class_weights()
