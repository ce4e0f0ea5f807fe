"""The scoring query, in steps: the factors' inputs, the scores, the odds, the probabilities."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sqlglot
from sqlglot import Generator, exp

from ogive.model.consistency import check_portable
from ogive.model.errors import ModelError
from ogive.model.formula.bases import Levels, Piecewise
from ogive.model.formula.expressions import Column
from ogive.model.formula.schema import Block, Factor
from ogive.model.outcome import Label
from ogive.model.prediction.scoring import output_names
from ogive.model.record import Record
from ogive.model.sql.arithmetic import (
    FLOOR,
    Sql,
    Translator,
    balanced,
    binary,
    bounded_exp,
    case,
    column,
    digits,
    number,
    source,
)
from ogive.model.variables import Array, spellings
from ogive.tables.errors import quoted

DIALECTS = (
    *("duckdb", "sqlite", "postgres", "mysql", "bigquery", "snowflake", "redshift", "spark", "databricks"),
    *("trino", "presto", "athena", "clickhouse", "tsql", "oracle"),
)
MOST_COEFFICIENTS = 200_000


def to_sql(record: Record, dialect: str, table: str, keep: Sequence[str]) -> str:
    dialect = {"postgresql": "postgres", "mssql": "tsql"}.get(dialect.lower(), dialect.lower())
    if dialect not in DIALECTS:
        raise ModelError(f"There is no SQL dialect {quoted(dialect)}. Choose from {', '.join(DIALECTS)}.")
    check_portable(record, "written as SQL")
    if (count := record.estimates.coef.size) > MOST_COEFFICIENTS:
        raise ModelError(
            f"{count:,} coefficients are more than the {MOST_COEFFICIENTS:,} that a query can hold."
        )
    try:
        return _query(record, dialect, table, list(dict.fromkeys(keep)))
    except sqlglot.errors.UnsupportedError as error:
        raise ModelError(f"This model cannot be written for {dialect}: {error}.") from error


def _query(record: Record, dialect: str, table: str, keep: list[str]) -> str:
    writer = partial(
        sqlglot.Dialect.get_or_raise(dialect).generator, unsupported_level=sqlglot.ErrorLevel.RAISE
    )
    write = partial(writer().generate, copy=False)
    translator = Translator(record.schema.variables, dialect, record.conventions.missing_numbers)
    select, builder = partial(_select, write), _Builder(record, translator, write)
    kept = {f"kept_{at}": source(name) for at, name in enumerate(keep)}
    steps = {"ogive_inputs": select(kept | builder.inputs(), _table(table))}
    before = "ogive_inputs"
    for name, columns in builder.steps().items():
        steps[name] = select({alias: column(alias) for alias in kept} | columns, exp.to_table(before))
        before = name
    names = [*keep, *output_names(record.outcome, keep)[:-1]]
    query = select(
        dict(zip(names, [*map(column, kept), *builder.results()], strict=True)), exp.to_table(before)
    )
    for name, step in steps.items():
        # These engines would paste a step into each place that uses it, which multiplies with the classes.
        is_stored = dialect in ("sqlite", "postgres") and name != "ogive_inputs"
        query = query.with_(name, as_=step, materialized=is_stored or None, copy=False)
    return writer(pretty=True).generate(query, copy=False)


def _table(name: str) -> exp.Table:
    """Dots part a table from its schema and catalogue; nothing else in the name means anything."""
    parts = [exp.to_identifier(part, quoted=True) for part in reversed(name.split(".", 2))]
    named = dict(zip(("this", "db", "catalog"), parts, strict=False))
    return exp.Table(**named, alias=exp.TableAlias(this=exp.to_identifier("source")))


def _select(write: Callable[[Sql], str], columns: dict[str, Sql], table: exp.Table) -> exp.Select:
    aliased = [
        value
        if isinstance(value, exp.Column) and (value.table, value.name) == ("", name)
        else exp.Alias(this=_compact(write, value), alias=exp.to_identifier(name, quoted=True))
        for name, value in columns.items()
    ]
    return exp.Select(expressions=aliased).from_(table, copy=False)


def _compact(write: Callable[[Sql], str], value: Sql) -> Sql:
    """Keep each term of a sum on one line, where sqlglot would give every bracket its own."""
    terms = list(value.unnest().flatten(unnest=False)) if isinstance(value.unnest(), exp.Add) else [value]
    # Indenting would alter a label that has a line break, unless the break is marked as part of it.
    texts = [write(term).replace("\n", Generator.SENTINEL_LINE_BREAK) for term in terms]
    return exp.Var(this="\n+ ".join(texts))


def _label(value: Label) -> Sql:
    if isinstance(value, str):
        return exp.Literal.string(value)
    return exp.Boolean(this=value) if isinstance(value, bool) else exp.Literal.number(value)


class _Builder:
    """Plain columns and categories hold nearly all coefficients, so their terms are joined as text.

    sqlglot still writes each name and level, but a node for each coefficient would be several times slower.
    """

    def __init__(self, record: Record, translator: Translator, write: Callable[[Sql], str]) -> None:
        self._record, self._schema, self._translator = record, record.schema, translator
        self._names = {factor.name: f"x{at}" for at, factor in enumerate(self._schema.factors)}
        self._write, self._quoted = write, {name: write(column(own)) for name, own in self._names.items()}
        self._keys: dict[str, list[tuple[str, int]]] = {}
        self._classes = range(len(record.outcome.classes))

    def inputs(self) -> dict[str, Sql]:
        inputs = {self._names[factor.name]: self._input(factor) for factor in self._schema.factors}
        if self._schema.offset is not None:
            inputs["offset"] = self._translator.number(Column(self._schema.offset))
        # A missing value empties the prediction even where a branch of `where` would not read it.
        others = [name for name in self._schema.predictors if name in self._schema.hidden_variables]
        tests = [
            exp.Not(this=exp.Is(this=self._translator.value(name), expression=exp.Null())) for name in others
        ]
        intercept = case([(balanced(exp.And, tests), number(1))]) if tests else number(1)
        return {"one": intercept} | inputs

    def steps(self) -> dict[str, dict[str, Sql]]:
        coef = self._record.estimates.coef
        if self._record.outcome.is_ordered:
            return _ordered(self._score(coef[:, 0], 1), self._record.thresholds)
        first = len(self._classes) - coef.shape[1]
        scores = {f"score_{first + at}": self._score(own, first + at) for at, own in enumerate(coef.T)}
        if not self._record.outcome.is_binary:
            return _softmax({"score_0": number(0)} | scores)
        chances = {"p0": _sigmoid(exp.Neg(this=column("score_1"))), "p1": _sigmoid(column("score_1"))}
        return {"ogive_scores": scores, "ogive_probabilities": chances}

    def results(self) -> list[Sql]:
        labels = list(map(_label, self._record.outcome.classes))
        if len(labels) == 2:
            threshold = self._record.threshold
            tests: list[Sql] = [
                kind(this=column("p1"), expression=number(threshold)) for kind in (exp.LT, exp.GTE)
            ]
        else:
            tests = [exp.EQ(this=column(f"p{k}"), expression=column("best")) for k in self._classes]
        return [case(list(zip(tests, labels, strict=True))), *(column(f"p{k}") for k in self._classes)]

    def _input(self, factor: Factor) -> Sql:
        if isinstance(factor.basis, Levels) and self._translator.is_text(factor.expression):
            return self._translator.text(factor.columns[0], factor.basis.levels)
        return self._translator.number(factor.expression)

    def _score(self, coef: Array, k: int) -> Sql:
        terms = [binary(exp.Mul, column("one"), number(coef[0]))]
        if self._schema.offset is not None and k:
            terms.append(column("offset"))
        return balanced(
            exp.Add, terms + [self._block(block, coef[block.rows]) for block in self._schema.blocks]
        )

    def _block(self, block: Block, coef: Array) -> Sql:
        """Levels choose first, so that a row computes only its own branch."""
        if block.is_plain_number:
            return exp.Var(this=f"{self._quoted[block.parts[0][0].name]} * {digits(coef[0])}")
        table = coef.reshape([factor.width(reduced) for factor, reduced in block.parts], order="F")
        ranks = [{Levels: 0, Piecewise: 2}.get(type(factor.basis), 1) for factor, _ in block.parts]
        order = np.argsort(ranks, kind="stable")
        return self._product([block.parts[at] for at in order], table.transpose(order))

    def _product(self, parts: Sequence[tuple[Factor, bool]], table: Array) -> Sql:
        if not parts:
            return number(float(table))
        (factor, reduced), rest = parts[0], parts[1:]
        x, basis = column(self._names[factor.name]), factor.basis
        if basis is None:
            return exp.Mul(this=x, expression=self._product(rest, table[0]))
        if isinstance(basis, Levels):
            return self._by_level(factor, reduced, rest, table)
        pieces = basis.table[:, :, int(reduced) :]
        if not rest:
            return _piecewise(basis, pieces @ table, x)
        curves = [_piecewise(basis, pieces[:, :, at], x.copy()) for at in range(len(table))]
        return balanced(
            exp.Add,
            [binary(exp.Mul, f, self._product(rest, own)) for f, own in zip(curves, table, strict=True)],
        )

    def _by_level(
        self, factor: Factor, reduced: bool, rest: Sequence[tuple[Factor, bool]], table: Array
    ) -> Sql:
        basis = factor.basis
        assert isinstance(basis, Levels)
        if reduced and basis.contrasts is not None:
            table = np.tensordot(basis.contrasts, table, axes=1)
        elif reduced:
            table = np.insert(table, basis.reference, 0.0, axis=0)
        values = [self._write(self._product(rest, own)) if rest else digits(own) for own in table]
        branches = " ".join(f"WHEN {key} THEN {values[at]}" for key, at in self._keys_of(factor, basis))
        return exp.Var(this=f"CASE {self._quoted[factor.name]} {branches} END")

    def _keys_of(self, factor: Factor, basis: Levels) -> list[tuple[str, int]]:
        """The SQL of each value that stands for a level, with the level's place."""
        if factor.name not in self._keys:
            self._keys[factor.name] = (
                [(self._write(exp.Literal.string(form)), at) for form, at in spellings(basis.levels).items()]
                if self._translator.is_text(factor.expression)
                else [(digits(float(level)), at) for at, level in enumerate(basis.levels)]
            )
        return self._keys[factor.name]


def _softmax(scores: dict[str, Sql]) -> dict[str, dict[str, Sql]]:
    """Each shared quantity has a step of its own, so the query grows only in proportion to the classes."""

    def share(odds: Sql) -> Sql:
        return exp.Div(this=odds, expression=column("total"), typed=True)

    odds = {
        f"odds_{k}": bounded_exp(binary(exp.Sub, column(name), column("top")))
        for k, name in enumerate(scores)
    }
    chances = {f"p{k}": share(column(name)) for k, name in enumerate(odds)}
    return {
        "ogive_scores": scores,
        "ogive_top": {name: column(name) for name in scores} | {"top": _greatest(list(map(column, scores)))},
        "ogive_odds": odds,
        "ogive_total": {name: column(name) for name in odds}
        | {"total": balanced(exp.Add, list(map(column, odds)))},
        "ogive_probabilities": chances | {"best": share(number(1))},
    }


def _ordered(score: Sql, thresholds: Array) -> dict[str, dict[str, Sql]]:
    """The products of `ordered_probabilities`."""
    factors: list[list[Sql]] = [[], *([number(gap)] for gap in -np.expm1(-np.diff(thresholds))), []]
    for k, threshold in enumerate(thresholds):
        factors[k].append(_sigmoid(binary(exp.Sub, number(threshold), column("score"))))
        factors[k + 1].append(_sigmoid(binary(exp.Sub, column("score"), number(threshold))))
    chances = {f"p{k}": balanced(exp.Mul, own) for k, own in enumerate(factors)}
    best = {name: column(name) for name in chances} | {"best": _greatest(list(map(column, chances)))}
    return {"ogive_scores": {"score": score}, "ogive_probabilities": chances, "ogive_best": best}


def _greatest(values: list[Sql]) -> Sql:
    """SQLite limits the arguments of a function."""
    if len(values) > 100:
        values = [_greatest(values[start : start + 100]) for start in range(0, len(values), 100)]
    return exp.Greatest(this=values[0], expressions=values[1:]) if len(values) > 1 else values[0]


def _piecewise(basis: Piecewise, polynomials: Array, x: Sql) -> Sql:
    def horner(piece: int) -> Sql:
        powers = np.trim_zeros(polynomials[piece], "b").tolist() or [0.0]
        total = number(powers.pop())
        while powers:
            distance = binary(exp.Sub, x.copy(), number(basis.origins[piece]))
            total = binary(exp.Add, number(powers.pop()), binary(exp.Mul, distance, total))
        return total

    if not basis.breaks:
        return binary(exp.Add, horner(0), binary(exp.Mul, x.copy(), number(0)))
    tests: list[Sql] = [exp.LT(this=x.copy(), expression=number(edge)) for edge in basis.breaks]
    tests.append(exp.GTE(this=x.copy(), expression=number(basis.breaks[-1])))
    outer = (0, len(basis.breaks)) if basis.is_bounded else ()
    return case([(test, exp.Null() if piece in outer else horner(piece)) for piece, test in enumerate(tests)])


def _sigmoid(x: Sql) -> Sql:
    falling = binary(exp.Add, number(1), bounded_exp(exp.Neg(this=exp.Paren(this=x.copy()))))
    is_tiny = exp.LT(this=x, expression=number(FLOOR))
    return case([(is_tiny, number(0))], exp.Div(this=number(1), expression=falling, typed=True))
