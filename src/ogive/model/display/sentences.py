"""What was fitted, why, and on which rows, in plain words."""

from collections import Counter

from ogive.model.display.document import amount, in_words, number, percent, shortened
from ogive.model.errors import counted
from ogive.model.formula.bases import Levels
from ogive.model.record import Intake, Record, Verdict

METHODS = {
    "mle": "maximum likelihood",
    "firth": "Firth's method",
    "ridge": "ridge",
    "lasso": "the lasso",
    "elasticnet": "the elastic net",
}


def title(record: Record) -> str:
    kind = "Logistic" if record.outcome.kind == "binary" else f"{record.outcome.kind.capitalize()} logistic"
    return (
        f"{kind} regression of {shortened(record.outcome.name)}, fitted by {METHODS[record.account.method]}"
    )


def why(record: Record) -> list[str]:
    """The separation that was found, and the reason for the method."""
    account, verdict = record.account, record.account.verdict
    is_separated = verdict is not None and verdict.kind != "none"
    sentences = [separation(verdict, record.outcome.labels)] if verdict and is_separated else []
    if verdict and verdict.kind == "complete" and record.outcome.strata is not None:
        sentences = [
            f"Every set's events are told from its other rows by {in_words(verdict.terms)} "
            "(complete separation)."
        ]
    if account.refusal:
        sentences.append(f"{account.refusal}, so ridge was fitted instead.")
    elif account.method == "firth" and is_separated:
        sentences.append(
            "Maximum likelihood would give infinite estimates; Firth's method keeps them finite."
        )
    elif account.method == "mle" and is_separated:
        sentences.append(
            "No finite fit exists, so the table shows the limit. Infinite estimates have no Wald test; "
            + (
                "Firth's method would give finite ones."
                if record.outcome.is_plain
                else "profile intervals bound them."
            )
        )
    elif verdict is not None and account.method == "mle" and account.converged:
        sentences.append("The data are not separated, so the maximum-likelihood estimates exist.")
    elif account.asked == "auto":
        sentences.append("Maximum likelihood could not be confirmed to exist.")
    else:
        sentences.append(f"You asked for {METHODS[account.method]}.")
    return sentences + ([_penalty(record)] if account.is_penalised else [])


def separation(verdict: Verdict, labels: tuple[str, ...]) -> str:
    using = f"using {in_words(verdict.terms) or 'the intercept'} ({verdict.kind} separation)."
    partners = Counter(k for pair in verdict.pairs for k in pair)
    alone = [label for k, label in enumerate(labels) if partners[k] == len(labels) - 1]
    if verdict.kind == "complete":
        return f"The classes are separable: a straight boundary classifies every row without error, {using}"
    if alone:
        noun, verb, them = ("class", "is", "it") if len(alone) == 1 else ("classes", "are each", "them")
        boundary = f"a straight boundary sets {them} apart without error"
        return f"The {noun} {in_words(alone)} {verb} separable from the rest: {boundary}, {using}"
    if verdict.pairs:
        pairs = in_words([f"{labels[a]} from {labels[b]}" for a, b in verdict.pairs], most=4)
        return f"A straight boundary tells {pairs} without error, {using}"
    if verdict.n_rows:
        return f"The outcome of {counted(verdict.n_rows, 'row')} can be predicted perfectly, {using}"
    return f"For some rows a class can be ruled out with certainty, {using}"


def outcome(record: Record) -> str:
    target, totals = record.outcome, record.statistics.class_totals
    name, labels = shortened(target.name), [shortened(label) for label in target.labels]
    if not target.is_binary:
        counts = [f"{label} ({amount(total)})" for label, total in zip(labels, totals, strict=True)]
        if target.is_ordered:
            return f"from lowest to highest, {in_words(counts)}"
        has_baseline = len(record.outcomes) < len(labels)
        return in_words(counts) + (f"; the baseline is {labels[0]}" if has_baseline else "")
    rate = f"{amount(totals[1])} of {amount(sum(totals))} ({percent(totals[1] / sum(totals))})"
    if target.trials is not None:
        return f"the event is what {name} counts, out of {shortened(target.trials)}: {rate}"
    if target.form == "fraction":
        return f"the event is what {name} is the share of: {percent(totals[1] / sum(totals))} on average"
    return f"the event is {name} = {labels[1]}, in {rate}, against {in_words(target.others or labels[:1])}"


def left_out(intake: Intake) -> str:
    return in_words([f"{shortened(name, 40)} ({why})" for name, why in intake.left_out.items()], 30)


def rows(record: Record) -> str:
    weights, total = record.roles.weights, counted(record.statistics.n_obs, "observation")
    return rows_used(record.intake, "" if weights is None else f", which {weights} makes {total}")


def rows_used(intake: Intake, remark: str = "") -> str:
    text = f"{intake.n_used:,} used{remark}"
    if intake.n_incomplete:
        by_column = in_words(
            [f"{shortened(name, 40)}: {count:,}" for name, count in intake.missing.items()], 30
        )
        text += f"; {intake.n_incomplete:,} dropped for missing values ({by_column})"
    if intake.n_weightless:
        text += f"; {intake.n_weightless:,} with no weight or no trials"
    return text


def sets(record: Record) -> str:
    if (found := record.statistics.sets) is None:
        return ""
    name = shortened(str(record.outcome.strata))
    text = f"{found.n_sets:,} by {name}, with up to {counted(found.most_events, 'event')} each"
    if idle := found.n_sets - found.n_informative:
        n_rows = counted(record.intake.n_used - found.n_informative_rows, "row")
        text += f"; no information in {idle:,} ({n_rows}) with only one outcome"
    return text


def proportional_odds_figures(record: Record) -> dict[str, float] | None:
    from scipy.special import chdtrc

    if record.statistics.proportional_odds is None:
        return None
    df, statistic = record.statistics.proportional_odds
    return {"df": df, "statistic": statistic, "p_value": float(chdtrc(df, statistic))}


def proportional_odds(record: Record) -> str:
    if (test := proportional_odds_figures(record)) is None:
        return ""
    p_value = "p < 0.001" if test["p_value"] < 0.001 else f"p = {test['p_value']:.3f}"
    finding = (
        "Some effects seem to differ"
        if test["p_value"] < 0.05
        else "There is no sign that the effects differ"
    )
    return (
        f"{finding} from one threshold to the next (score test of proportional odds: chi-square "
        f"{number(test['statistic'])} on {test['df']:,} df, {p_value})."
    )


def references(record: Record) -> str:
    reduced = {
        factor.name for block in record.schema.blocks for factor, is_reduced in block.parts if is_reduced
    }
    pairs = [
        f"{shortened(factor.name, 40)} = {basis.shown[basis.reference]}"
        for factor in record.schema.factors
        if isinstance(basis := factor.basis, Levels) and basis.contrasts is None and factor.name in reduced
    ]
    return in_words(pairs, 12)


def errors(record: Record) -> str:
    account = record.account
    if not account.is_robust:
        is_share = record.outcome.form == "fraction" and record.outcome.trials is None and account.cov
        return "each fraction counts as one trial; give the trials, or ask for HC0 errors" if is_share else ""
    text = f"robust ({account.cov})"
    if account.cov == "cluster":
        text = (
            f"cluster-robust by {record.roles.cluster}, with {account.n_clusters:,} clusters and t quantiles"
        )
    if account.method == "firth" and account.verdict and account.verdict.kind != "none":
        text += "; for the terms that separate, no smaller than the model's own"
    return text


def _penalty(record: Record) -> str:
    account = record.account
    mix = f" and l1_ratio = {account.l1_ratio:g}" if account.method == "elasticnet" else ""
    text = f"The penalty is on standardised columns, with C = {number(account.C or 0.0)}{mix}"
    if account.search is None:
        return f"{text}."
    count = account.search.n_splits
    return f"{text}; C was chosen by {f'{count}-fold ' if count > 1 else 'hold-out '}cross-validation."
