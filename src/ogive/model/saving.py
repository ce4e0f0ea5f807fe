"""The model file: versioned JSON that holds data only, so that loading one runs nothing."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from ogive.model.consistency import check_portable, check_record
from ogive.model.errors import ModelError
from ogive.model.formula.schema import Schema
from ogive.model.inference.wald import Profiled
from ogive.model.model import Model
from ogive.model.outcome import Outcome
from ogive.model.record import Account, Conventions, Estimates, Intake, Record, Roles, Statistics, Status
from ogive.model.variables import Array
from ogive.tables import replacing
from ogive.tables.source import PathLike, describe

FORMAT, VERSION = "ogive-model", 1


@dataclass(frozen=True)
class _Profile:
    lower: list[list[float | None]]
    upper: list[list[float | None]]
    statistic: list[list[float | None]]


@with_config(ConfigDict(strict=True, extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class _File:
    """`covariance` holds the lower triangle, row by row."""

    format: Literal["ogive-model"]
    version: Literal[1]
    formula: str
    outcome: Outcome
    threshold: Annotated[float, Field(ge=0, le=1)]
    roles: Roles
    account: Account
    statistics: Statistics
    intake: Intake
    conventions: Conventions
    schema: Schema
    coefficients: list[list[float]]
    estimates: list[list[float]]
    status: list[list[Status]]
    spread: list[float] | None
    profile: _Profile | None
    covariance: list[float] | None


_SHARED = [each.name for each in fields(Record) if each.name != "estimates"]


def save(record: Record, profiled: Profiled | None, path: PathLike, inputs: Iterable[PathLike]) -> None:
    check_portable(record, "saved")
    estimates = record.estimates
    covariance = estimates.covariance
    content = _File(
        format="ogive-model",
        version=1,
        coefficients=estimates.coef.tolist(),
        estimates=estimates.finite.tolist(),
        status=estimates.status.tolist(),
        spread=None if estimates.spread is None else estimates.spread.tolist(),
        profile=None
        if profiled is None
        else _Profile(*(_with_nulls(getattr(profiled, each.name)) for each in fields(_Profile))),
        covariance=None if covariance is None else covariance[np.tri(len(covariance), dtype=bool)].tolist(),
        **{name: getattr(record, name) for name in _SHARED},
    )
    text = _adapter().dump_json(content, indent=1 if estimates.coef.size <= 100 else None)
    with replacing(path, inputs) as file:
        file.write(text + b"\n")


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` wrote. It predicts as the original did, and has no training rows."""
    where = describe(path)
    try:
        text = Path(os.path.expanduser(path)).read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise ModelError(f"Cannot read {where}: {error.strerror}. Give the path of a saved model.") from error
    try:
        content = _adapter().validate_json(text)
        record, profiled = _restored(content)
        check_record(record, profiled)
    except ValueError as error:
        raise ModelError(_diagnosis(text, where, error)) from None
    return Model(record, None, profiled)


@cache
def _adapter() -> TypeAdapter[_File]:
    return TypeAdapter(_File)


def _with_nulls(table: Array) -> list[list[float | None]]:
    return np.where(np.isfinite(table), table.astype(object), np.array(None)).tolist()


def _restored(content: _File) -> tuple[Record, Profiled | None]:
    coef, covariance = np.array(content.coefficients, dtype=np.float64), None
    if content.covariance is not None:
        if len(content.covariance) != coef.size * (coef.size + 1) // 2:
            raise ValueError("the covariance does not match the coefficients")
        covariance, lower = np.empty((coef.size, coef.size)), np.tri(coef.size, dtype=bool)
        covariance[lower] = covariance.T[lower] = np.array(content.covariance)
    spread = None if content.spread is None else np.array(content.spread)
    estimates = Estimates(coef, np.array(content.estimates), np.array(content.status), covariance, spread)
    record = Record(estimates=estimates, **{name: getattr(content, name) for name in _SHARED})
    tables = content.profile and [getattr(content.profile, each.name) for each in fields(_Profile)]
    return record, Profiled(*(np.array(table, dtype=np.float64) for table in tables)) if tables else None


def _diagnosis(text: bytes, where: str, error: ValueError) -> str:
    other = f"{where} is not an ogive model. Give a file that `ogive fit --out` or `model.save` wrote."
    try:
        content: Any = json.loads(text)
    except (ValueError, RecursionError):
        if text.lstrip()[:1] not in (b"{", b""):
            return other
        return f"The model file {where} is cut short or damaged: it is not valid JSON. Copy or save it again."
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        return other
    if isinstance(version := content.get("version"), int) and version > VERSION:
        return (
            f"{where} has version {version} of the model format, which is newer than this ogive reads "
            f"({VERSION}). Upgrade ogive."
        )
    cause = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = f"at {'.'.join(map(str, first['loc']))!r:.120}, {first['msg'].lower():.120}"
    return f"The model file {where} is not valid: {cause}. Save the model again."
