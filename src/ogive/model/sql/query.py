"""The scoring query, in steps: the factors' inputs, the scores, the odds, the probabilities."""

from collections.abc import Sequence

import numpy as np
import sqlglot
from sqlglot import exp

from ogive.model.consistency import check_portable
from ogive.model.errors import ModelError
from ogive.model.formula.bases import Levels, Piecewise
from ogive.model.formula.expressions import Column
from ogive.model.formula.schema import Block, Factor
from ogive.model.outcome import Label
from ogive.model.record import Record
from ogive.model.scoring import output_names
from ogive.model.sql.arithmetic import Sql, Translator, balanced, binary, case, column, number, source
from ogive.model.variables import Array, spellings
from ogive.tables.errors import quoted

DIALECTS = (
    "duckdb",
    "sqlite",
    "postgres",
    "mysql",
    "bigquery",
    "snowflake",
    "redshift",
    "spark",
    "databricks",
)
DIALECTS += ("trino", "presto", "athena", "clickhouse", "tsql", "oracle")  # type: ignore[assignment]
MOST_COEFFICIENTS = 200_000
# Below this exp is lost in rounding, and some engines raise an error for its underflow.
_FLOOR = -700.0


def to_sql(record: Record, dialect: str, table: str, keep: Sequence[str]) -> str:
    dialect = {"postgresql": "postgres", "mssql": "tsql"}.get(dialect.lower(), dialect.lower())
    if dialect not in DIALECTS:
        raise ModelError(f"There is no SQL dialect {quoted(dialect)}. Choose from {', '.join(DIALECTS)}.")
    check_portable(record, "written as SQL")
    if (count := record.estimates.coef.size) > MOST_COEFFICIENTS:
        raise ModelError(
            f"{count:,} coefficients are more than the {MOST_COEFFICIENTS:,} that a query can hold."
        )
    keep = list(dict.fromkeys(keep))
    builder = _Builder(
        record, Translator(record.schema.variables, dialect, record.conventions.missing_numbers)
    )
    kept = {f"kept_{at}": source(name) for at, name in enumerate(keep)}
    steps = {"ogive_inputs": _select(kept | builder.inputs(), _table(table))}
    before = "ogive_inputs"
    for name, columns in builder.steps().items():
        steps[name] = _select({alias: column(alias) for alias in kept} | columns, exp.to_table(before))
        before = name
    names = [*keep, *output_names(record.outcome, keep)[:-1]]
    query = _select(
        dict(zip(names, [*map(column, kept), *builder.results()], strict=True)), exp.to_table(before)
    )
    for name, step in steps.items():
        query = query.with_(name, as_=step, copy=False)
    try:
        return query.sql(dialect, copy=False, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.errors.UnsupportedError as error:
        raise ModelError(f"This model cannot be written for {dialect}: {error}.") from error


def _table(name: str) -> exp.Table:
    """Dots part a table from its schema and catalogue; nothing else in the name means anything."""
    parts = [exp.to_identifier(part, quoted=True) for part in reversed(name.split(".", 2))]
    named = dict(zip(("this", "db", "catalog"), parts, strict=False))
    return exp.Table(**named, alias=exp.TableAlias(this=exp.to_identifier("source")))


def _select(columns: dict[str, Sql], table: exp.Table) -> exp.Select:
    aliased = [
        value if value == column(name) else exp.Alias(this=value, alias=exp.to_identifier(name, quoted=True))
        for name, value in columns.items()
    ]
    return exp.Select(expressions=aliased).from_(table, copy=False)


def _label(value: Label) -> Sql:
    if isinstance(value, str):
        return exp.Literal.string(value)
    return exp.Boolean(this=value) if isinstance(value, bool) else exp.Literal.number(value)


class _Builder:
    def __init__(self, record: Record, translator: Translator) -> None:
        self._record, self._schema, self._translator = record, record.schema, translator
        self._names = {factor.name: f"x{at}" for at, factor in enumerate(self._schema.factors)}
        self._classes = range(len(record.outcome.classes))

    def inputs(self) -> dict[str, Sql]:
        inputs = {self._names[factor.name]: self._input(factor) for factor in self._schema.factors}
        if self._schema.offset is not None:
            inputs["offset"] = self._translator.number(Column(self._schema.offset))
        # A missing value empties the prediction even where a branch of `where` would not read it.
        plain = {
            factor.columns[0] for factor in self._schema.factors if isinstance(factor.expression, Column)
        }
        others = [name for name in self._schema.predictors if name not in plain]
        tests = [
            exp.Not(this=exp.Is(this=self._translator.value(name), expression=exp.Null())) for name in others
        ]
        intercept = case([(balanced(exp.And, tests), number(1))]) if tests else number(1)
        return {"one": intercept} | inputs

    def steps(self) -> dict[str, dict[str, Sql]]:
        coef = self._record.estimates.coef
        first = len(self._classes) - coef.shape[1]
        scores = {f"score_{first + at}": self._score(own, first + at) for at, own in enumerate(coef.T)}
        scores = {"score_0": number(0)} | scores
        top = exp.Greatest(this=column("score_0"), expressions=[column(name) for name in list(scores)[1:]])
        odds = {
            f"odds_{k}": _bounded_exp(binary(exp.Sub, column(f"score_{k}"), column("top")))
            for k in self._classes
        }
        total = balanced(exp.Add, [column(name) for name in odds])
        shares = {
            f"p{k}": exp.Div(this=column(f"odds_{k}"), expression=total.copy(), typed=True)
            for k in self._classes
        }
        if self._record.outcome.is_binary:
            score = column("score_1")
            binomial = {"p0": _sigmoid(exp.Neg(this=score.copy())), "p1": _sigmoid(score)}
            return {"ogive_scores": {"score_1": scores["score_1"]}, "ogive_probabilities": binomial}
        return {
            "ogive_scores": scores,
            "ogive_top": {name: column(name) for name in scores} | {"top": top},
            "ogive_odds": odds,
            "ogive_probabilities": dict(shares),
        }

    def results(self) -> list[Sql]:
        labels, chances = self._record.outcome.classes, [column(f"p{k}") for k in self._classes]
        if self._record.outcome.is_binary:
            threshold = self._record.threshold
            tests: list[Sql]
            tests = [kind(this=column("p1"), expression=number(threshold)) for kind in (exp.LT, exp.GTE)]
        else:
            best = exp.Greatest(this=column("p0"), expressions=[each.copy() for each in chances[1:]])
            tests = [exp.EQ(this=each.copy(), expression=best.copy()) for each in chances]
        return [case(list(zip(tests, map(_label, labels), strict=True))), *chances]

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
            return binary(exp.Mul, x, self._product(rest, table[0]))
        if isinstance(basis, Levels):
            branches = [
                (key, self._product(rest, own)) for key, own in self._by_level(factor, reduced, table)
            ]
            return case(branches, subject=x)
        pieces = basis.table[:, :, int(reduced) :]
        if not rest:
            return _piecewise(basis, pieces @ table, x)
        curves = [_piecewise(basis, pieces[:, :, at], x.copy()) for at in range(len(table))]
        return balanced(
            exp.Add,
            [binary(exp.Mul, f, self._product(rest, own)) for f, own in zip(curves, table, strict=True)],
        )

    def _by_level(self, factor: Factor, reduced: bool, table: Array) -> list[tuple[Sql, Array]]:
        basis = factor.basis
        assert isinstance(basis, Levels)
        if reduced and basis.contrasts is not None:
            table = np.tensordot(basis.contrasts, table, axes=1)
        elif reduced:
            table = np.insert(table, basis.reference, 0.0, axis=0)
        if not self._translator.is_text(factor.expression):
            return [(number(float(level)), own) for level, own in zip(basis.levels, table, strict=True)]
        return [(exp.Literal.string(form), table[at]) for form, at in spellings(basis.levels).items()]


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


def _bounded_exp(x: Sql) -> Sql:
    return case([(exp.LT(this=x.copy(), expression=number(_FLOOR)), number(0))], exp.Exp(this=x))


def _sigmoid(x: Sql) -> Sql:
    falling = binary(exp.Add, number(1), _bounded_exp(exp.Neg(this=exp.Paren(this=x.copy()))))
    is_tiny = exp.LT(this=x, expression=number(_FLOOR))
    return case([(is_tiny, number(0))], exp.Div(this=number(1), expression=falling, typed=True))
