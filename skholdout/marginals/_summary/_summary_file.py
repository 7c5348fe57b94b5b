"""The file format of a release. docs/formats/summary.md describes it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skholdout.marginals._arguments import MAX_ROWS
from skholdout.marginals._domain import Domain
from skholdout.marginals._measure import (
    POLYNOMIALS,
    FitRecord,
    LeftOut,
    Measurement,
    Plan,
    Release,
    Summed,
    Workload,
    can_be_summed,
    kept_cells,
    refinement_plan,
    sums_workload,
)
from skholdout.marginals._summary._archive import Archive, File, read_archive, write_archive

KIND = "skholdout.MarginalSummary"
VERSION = 3
_BASES = ("residuals", "tables")


def save_release(release: Release, file: File) -> None:
    plan, left_out = release.plan, release.left_out
    arrays, measurements = {}, []
    for number, each in enumerate(release.measurements):
        arrays[_member("noise", number)] = np.asarray(each.plan.noise, "<f8")
        arrays[_member("values", number)] = np.asarray(each.values, "<i8")
        entry: dict[str, Any] = {"kind": "tables", "basis": each.plan.basis}
        if each.plan.merged is not None:
            entry["kind"], arrays[_member("kept", number)] = "refinement", kept_cells(each.plan)
        if (summed := each.plan.summed) is not None:
            entry |= {"kind": "counts" if summed.is_count else "sums", "column": summed.column}
        measurements.append(entry)
    header = {
        "domain": release.domain.to_json(),
        "target_name": release.target_name,
        "order": plan.workload.order,
        "marginals": plan.workload.named,
        "degree": plan.degree,
        "polynomial": plan.polynomial,
        "basis": plan.basis,
        "planned_rows": release.planned_rows,
        "measurements": measurements,
        "left_out": left_out and [left_out.count, left_out.deviation, left_out.look],
        **release.record.to_json(),
    }
    write_archive(file, KIND, VERSION, header, **arrays)


def load_release(file: File) -> Release:
    with read_archive(file, KIND, VERSION) as archive:
        _upgrade(archive)
        field, nothing = archive.field, type(None)
        domain = Domain.from_json(field("domain", dict))
        workload = Workload.of(domain, field("order", int), field("marginals", list, nothing))
        archive.cost()
        record = FitRecord.from_json(archive.header)
        degree, planned_rows = field("degree", int), field("planned_rows", int)
        if not (1 <= degree <= workload.order and 0 <= planned_rows <= MAX_ROWS):
            raise ValueError("its degree or its planned rows are out of range")
        entries = field("measurements", list)
        if field("polynomial", str) not in POLYNOMIALS or any(
            e["basis"] not in _BASES for e in entries
        ):
            raise ValueError("its polynomial or its basis is unknown")
        _require_order(entries)

        plans = [_read_plan(archive, 0, workload, degree)]
        for number, entry in enumerate(entries[1:], start=1):
            if entry["kind"] == "refinement":
                kept = (
                    archive.array(_member("kept", number), "?", sum(workload.sizes)).view(np.uint8)
                    != 0
                )
                noise = partial(archive.noise, name=_member("noise", number))
                plans.append(refinement_plan(plans[0], kept, entry["basis"], noise))
            else:
                plans.append(_read_sums(archive, number, workload, domain))
        measurements = tuple(
            Measurement(
                plan, archive.array(_member("values", number), "<i8", int(plan.offsets[-1]))
            )
            for number, plan in enumerate(plans)
        )
        scale = (record.max_rows_per_group or 1) ** (1 if record.cost.pure else 2)
        archive.require_within_cost(scale * sum(plan.spent for plan in plans))
        target_name = field("target_name", str if workload.has_target else nothing)
        return Release(domain, target_name, measurements, planned_rows, record, _left_out(archive))


def _member(name: str, number: int) -> str:
    return f"{name}_{number}" if number else name


def _upgrade(archive: Archive) -> None:
    """Make a file of an earlier format look like one of today's."""
    header = archive.header
    if header["version"] == 1:
        names = Domain.from_json({**archive.field("domain", dict), "profiles": []}).names
        container = "pandas" if isinstance(names[0], str) else "numpy"
        header |= {"refinement": None, "warnings": [], "max_rows_per_group": None}
        header["container"] = container
        header["leaked_columns"] = list(map(str, archive.field("leaked_columns", list)))
    if header["version"] <= 2:
        bases = {"tables": header["basis"], "refinement": header["refinement"]}
        header["measurements"] = [
            {"kind": k, "basis": b} for k, b in bases.items() if b is not None
        ]
        header |= {"left_out": None, "shares": [], "n_dropped": None}
        header["domain"] = {**archive.field("domain", dict), "profiles": []}
        archive.rename(
            {"kept_1": "kept", "noise_1": "refinement_noise", "values_1": "refinement_values"}
        )


def _require_order(entries: list[Any]) -> None:
    """The tables come first, then any refinement, and then each summed column's two parts."""
    kinds = [entry["kind"] for entry in entries]
    sums = entries[1 + (kinds[1:2] == ["refinement"]) :]
    columns = dict.fromkeys(entry["column"] for entry in sums)
    expected = [(kind, column) for column in columns for kind in ("counts", "sums")]
    if kinds[0] != "tables" or [(entry["kind"], entry["column"]) for entry in sums] != expected:
        raise ValueError("it has measurements that no fit makes")


def _read_plan(archive: Archive, number: int, workload: Workload, degree: int) -> Plan:
    # Each set has a noise level. One that lies in several marginals is counted for each.
    workload.require_size(degree)
    archive.require_room(8 * workload.release_size(degree)[0] // len(workload.named or [()]))
    lattice, header = workload.lattice(degree), archive.header
    noise, basis = (
        archive.noise(len(lattice), _member("noise", number)),
        header["measurements"][number]["basis"],
    )
    return Plan(workload, degree, header["polynomial"], basis, archive.cost().pure, lattice, noise)


def _read_sums(archive: Archive, number: int, workload: Workload, domain: Domain) -> Plan:
    entry = archive.header["measurements"][number]
    column = entry["column"]
    is_known = type(column) is int and column in workload.measured_columns
    if not (is_known and can_be_summed(domain, column)) or (scale := domain.scale(column)) is None:
        raise ValueError("it has sums of a column that holds no numbers")
    over = sums_workload(workload, column)
    summed = Summed(column, *scale.bounds, is_count=entry["kind"] == "counts")
    return replace(_read_plan(archive, number, over, over.order), summed=summed)


def _left_out(archive: Archive) -> LeftOut | None:
    if (stored := archive.field("left_out", list, type(None))) is None:
        return None
    count, deviation, look = stored
    if not (
        type(count) is type(look) is int and 0 < deviation < 2**60 > abs(count) and 0 < look < 3
    ):
        raise ValueError("its count of rows left out is out of range")
    return LeftOut(count, float(deviation), archive.cost().pure, look)
