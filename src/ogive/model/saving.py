"""The model file: versioned JSON that holds data only, so that loading one runs nothing."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from ogive.model.checksum import checksum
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
MOST_BYTES = 1 << 30
_LEAST_BYTES_FOR_COEFFICIENT = 17  # two zeros and a status
_GIVE_A_MODEL = "Give a file that `ogive fit --out` or `model.save` wrote."


@dataclass(frozen=True)
class _Profile:
    lower: list[list[float | None]]
    upper: list[list[float | None]]
    statistic: list[list[float | None]]


@with_config(ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, ser_json_inf_nan="constants"))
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
    coefficients: list[tuple[float, ...]]
    estimates: list[tuple[float, ...]]
    status: list[tuple[Status, ...]]
    spread: list[float] | None
    profile: _Profile | None
    covariance: list[float] | None
    checksum: str | None = None


_SHARED = [each.name for each in fields(Record) if each.name != "estimates"]


def save(record: Record, profiled: Profiled | None, path: PathLike, inputs: Iterable[PathLike]) -> None:
    check_portable(record, "saved")
    estimates = record.estimates
    _require_room(_LEAST_BYTES_FOR_COEFFICIENT * estimates.coef.size)
    tables = _tables(estimates)
    content = _File(
        format="ogive-model",
        version=1,
        profile=_Profile(*map(_with_nulls, vars(profiled).values())) if profiled else None,
        **{name: _entries(table) for name, table in tables.items()},
        **{name: getattr(record, name) for name in _SHARED},
    )
    try:
        content = replace(content, checksum=_checksum(content, tables))
    except ValueError as error:
        raise ModelError(f"The model cannot be saved: {error}. Fit it again, with a penalty.") from error
    text = _adapter().dump_json(content, indent=1 if estimates.coef.size <= 100 else None) + b"\n"
    _require_room(len(text))
    with replacing(path, inputs) as file:
        file.write(text)


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` wrote. It predicts as the original did, and has no training rows."""
    text, where = _read(path), describe(path)
    try:
        content = _adapter().validate_json(text)
        record, profiled = _restored(content)
        check_record(record, profiled)
        expected = _checksum(content, _tables(record.estimates))
    except ValueError as error:
        raise ModelError(_diagnosis(text, where, error)) from None
    if content.checksum not in (None, expected):
        raise ModelError(
            f"The model file {where} has changed since it was saved. Copy or save it again. "
            'If you edited it on purpose, remove its "checksum".'
        )
    return Model(record, None, profiled)


def _read(path: PathLike) -> bytes:
    where, text = describe(path), bytearray()
    try:
        with open(os.path.expanduser(path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            while size <= MOST_BYTES and (piece := file.read(1 << 20)):
                text += piece
                size = max(size, len(text))  # a pipe tells its size in no other way
    except OSError as error:
        raise ModelError(f"Cannot read {where}: {error.strerror}. Give the path of a saved model.") from error
    if size > MOST_BYTES:
        raise ModelError(
            f"{where} is over {MOST_BYTES >> 30} GiB, the limit of a model file. {_GIVE_A_MODEL}"
        )
    # An editor or a shell may have saved it with a byte-order mark, or as UTF-16.
    encoding = json.detect_encoding(text)
    return bytes(text) if encoding == "utf-8" else text.decode(encoding, "replace").encode()


def _require_room(size: int) -> None:
    if size > MOST_BYTES:
        raise ModelError(
            f"The model cannot be saved, since its file would be over the limit of {MOST_BYTES >> 30} GiB. "
            "Merge rare levels or classes."
        )


def _tables(estimates: Estimates) -> dict[str, Array | None]:
    covariance = estimates.covariance
    return {
        "coefficients": estimates.coef,
        "estimates": estimates.finite,
        "status": estimates.status,
        "spread": estimates.spread,
        "covariance": None if covariance is None else covariance[np.tri(len(covariance), dtype=bool)],
    }


def _checksum(content: _File, tables: dict[str, Array | None]) -> str:
    # Defaults are left out, so that a key that a later release adds changes no older file's checksum.
    rest = _adapter().dump_json(content, exclude={"checksum", *tables}, exclude_defaults=True)
    return checksum(rest, [table for table in tables.values() if table is not None])


@cache
def _adapter() -> TypeAdapter[_File]:
    return TypeAdapter(_File)


def _entries(table: Array | None) -> Any:
    """Rows are tuples, since the garbage collector would scan so many lists again and again."""
    if table is None:
        return None
    return table.tolist() if table.ndim == 1 else list(zip(*table.T.tolist(), strict=True))


def _with_nulls(table: Array) -> list[list[float | None]]:
    return np.where(np.isfinite(table), table.astype(object), np.array(None)).tolist()


def _restored(content: _File) -> tuple[Record, Profiled | None]:
    coef, covariance = _table(content.coefficients), None
    if content.covariance is not None:
        if len(content.covariance) != coef.size * (coef.size + 1) // 2:
            raise ValueError("the covariance does not match the coefficients")
        covariance, lower = np.empty((coef.size, coef.size)), np.tri(coef.size, dtype=bool)
        covariance[lower] = covariance.T[lower] = np.array(content.covariance)
    spread = None if content.spread is None else np.array(content.spread)
    estimates = Estimates(coef, _table(content.estimates), _table(content.status, "U12"), covariance, spread)
    record = Record(estimates=estimates, **{name: getattr(content, name) for name in _SHARED})
    return record, Profiled(*map(_table, vars(content.profile).values())) if content.profile else None


def _table(rows: Sequence[Sequence[Any]], dtype: str = "float64") -> Array:
    if len(set(map(len, rows))) != 1:
        raise ValueError("the rows of a table do not match each other")
    return np.array(list(chain.from_iterable(rows)), dtype).reshape(len(rows), len(rows[0]))


def _diagnosis(text: bytes, where: str, error: ValueError) -> str:
    other = f"{where} is not an ogive model. {_GIVE_A_MODEL}"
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
