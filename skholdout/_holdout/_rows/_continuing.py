"""Decide whether a table continues an account: no row that it has seen may enter the holdout."""

from dataclasses import dataclass, replace

import numpy as np

from skholdout._holdout._hashing import digest
from skholdout._holdout._rows import _records
from skholdout._holdout._rows._first_format import (
    first_difference,
    first_length,
)
from skholdout._holdout._rows._id_checks import check_ids
from skholdout._holdout._rows._leakage import beyond_chance, duplicate_chance, has_duplicate
from skholdout._holdout._rows._marks import (
    Agreement,
    agreement,
    anchored,
    column_marks,
    has_irregular_labels,
)
from skholdout._holdout._rows._past import (
    CROSSED,
    OtherHoldoutError,
    Past,
    agreement_with,
    changed_settings,
    refuse_crossing,
)
from skholdout._holdout._rows._split import Split, SplitRequest, can_be_appended_to, make_split
from skholdout._holdout._rows._strata import with_stored_positions
from skholdout._rows import Indices
from skholdout.ledger import Record

_WAYS = {"drawn": "by position", "given": "with holdout=", "ids": "with ids="}
_FLAGS = {"stratified": "stratify=True", "grouped": "groups=", "ordered": "shuffle=False"}


@dataclass(frozen=True, repr=False, eq=False)
class Continuation:
    split: Split
    checked: Indices | None = None
    """For a series, the positions that searches were checked against before."""
    has_moved_on: bool = False
    """Whether a series has a later holdout, so that earlier records no longer vouch for it."""
    first: Split | None = None
    """The split that an account of the first release began with, if rows have come since."""


def continuation(request: SplitRequest, past: Past) -> Continuation:
    """Return the split that continues the account, or raise ``OtherHoldoutError``."""
    identity = past.identity
    if past.records or request.way != identity["split"] or request.way == "ids":
        return _continued(
            request, past, past.records or [{**identity, "size": identity.get("share")}]
        )
    began = _first_split(request, identity)
    record = _records.split_record(began) | {"sampling": identity["sampling"]}
    plan = _continued(request, past, [record])
    return plan if began.request is request else replace(plan, first=began)


def _continued(request: SplitRequest, past: Past, records: list[Record]) -> Continuation:
    first, latest = records[0], records[-1]
    if request.way != first["split"] and (request.way, first["split"]) != ("given", "drawn"):
        raise OtherHoldoutError(
            f"it was sealed {_WAYS[first['split']]}, and now {_WAYS[request.way]}"
        )
    split = make_split(request, first.get("n_rows"), first.get("spelling"))
    if request.stratified and request.way == "drawn":
        split = with_stored_positions(split, records)
    flags = _records.settings_record(split)["sampling"]
    if dropped := sorted(set(first["sampling"]) - set(flags)):
        raise OtherHoldoutError(f"it was sealed as {dropped[0]}, which takes {_FLAGS[dropped[0]]}")
    # A series that has moved on has seen its earlier holdouts.
    current = [record for record in records if record.get("period") == latest.get("period")]
    if request.way == "drawn" and "ordered" in first["sampling"]:
        return _continued_series(split, past, first, _records.worth_comparing(current))
    if _records.split_digest(split) in {record.get("digest") for record in current}:
        return Continuation(split)
    if request.way == "ids":
        check_ids(split, past, _records.worth_comparing(current))
    else:
        _check_positions(split, past, first, current)
    _refuse_repeated_rows(split, current)
    return Continuation(split)


def _refuse_repeated_rows(split: Split, records: list[Record]) -> None:
    """Rows that are known by their position must not be appended a second time."""
    table, n_known = split.table, max(record.get("n_rows", 0) for record in records)
    by_position = split.request.way == "drawn" or records[-1].get("first_row_number") is not None
    if not (by_position and table.groups is None and 0 < n_known < len(table)):
        return
    known, appended = np.split(_records.table_hashes(split), [n_known])
    n_repeated = len(np.intersect1d(appended, known))
    if beyond_chance(n_repeated, len(appended), duplicate_chance(has_duplicate(known))):
        raise OtherHoldoutError(
            "many of the appended rows repeat earlier ones, as when two exports overlap. Append "
            "only the rows that are new"
        )


def _first_split(request: SplitRequest, identity: Record) -> Split:
    """Verify an identity of the first release, and return the split that it was made of."""
    if request.way == "drawn":
        request = request.head(first_length(identity, request.rows))
    split = make_split(request)
    if difference := first_difference(identity, split.table):
        raise OtherHoldoutError(difference)
    if request.way == "drawn" and digest(split.held) != identity["positions"]:
        raise OtherHoldoutError(
            "random_state, holdout_size, shuffle, stratify, the groups, or the labels of a "
            "stratified split have changed"
        )
    return split


def _check_positions(split: Split, past: Past, first: Record, records: list[Record]) -> None:
    """The holdout must be one that the account had, or its largest with new rows behind."""
    n_held, most = len(split.held), max(record["n_holdout"] for record in records)
    fitting = [record for record in records if record["n_holdout"] == min(n_held, most)]
    found = [
        agreement_with(split, record, split.held[:most])
        for record in _records.worth_comparing(fitting)
    ]
    # Values that have moved outweigh a later record that merely agrees in its labels.
    best = max(found, key=sum, default=None)
    if best is None or best.votes <= 0:
        raise OtherHoldoutError(_difference(split, first, records[-1], best))
    if n_held > most or not (best.labels and best.n_features):
        refuse_crossing(split, past)


def _difference(split: Split, first: Record, latest: Record, found: Agreement | None) -> str:
    request, n_rows = split.request, len(split.table)
    if request.way == "drawn" and (changed := changed_settings(split, first)):
        return changed
    if found is not None and found.n_moved + found.n_ended_otherwise and n_rows == latest["n_rows"]:
        causes = "the row order has changed, or some rows were replaced"
        if request.way == "drawn" and (request.stratified or split.table.groups is not None):
            return f"{causes}, or the split follows other labels or groups than it did"
        return causes
    if request.way == "given" and len(split.held) < latest["n_holdout"]:
        return f"it held out {latest['n_holdout']:,} rows, and now their number is {n_rows:,}"
    if request.way == "drawn" and n_rows != latest["n_rows"]:
        counts = f"it had {latest['n_rows']:,} rows, and now their number is {n_rows:,}"
        if n_rows < latest["n_rows"]:
            return counts
        if not can_be_appended_to(request):
            return f"{counts}; a split by groups or classes takes no new rows"
        return f"{counts}, and its own rows do not come first, in their order"
    if request.way == "drawn" and (request.stratified or split.table.groups is not None):
        return (
            "the rows or their order have changed, or the labels or groups that the split follows"
        )
    if not has_irregular_labels(split.table.y):
        return (
            "sorted labels cannot tell whether these are the same rows, and no column is as it was"
        )
    return "neither the labels nor any column is as it was, so the rows or the row order differ"


def _continued_series(
    split: Split, past: Past, first: Record, records: list[Record]
) -> Continuation:
    """Find the last holdout in the series. Rows may leave it for development, and never return."""
    table, latest = split.table, records[0]
    if first["size"] != split.request.size and len(split.held) > latest["n_holdout"]:
        raise OtherHoldoutError(
            f"holdout_size was {first['size']}, and is now {split.request.size}"
        )
    n_held, n_rows = latest["n_holdout"], len(table)
    if _records.split_digest(split) == latest["digest"]:
        earlier = split.held
    else:
        starts = dict.fromkeys(
            [latest["start"], n_rows - n_held, *anchored(table, latest["anchor"])]
        )
        places = [np.arange(at, at + n_held) for at in starts if 0 < at <= n_rows - n_held]
        if table.groups is not None and latest["n_rows"] <= n_rows:  # groups may interleave
            places.append(make_split(split.request.head(latest["n_rows"])).held)
        votes = [
            # The latest values of a series are often revised.
            max(
                one.votes + 2 * one.n_ended_otherwise
                for one in (agreement(record["marks"], marks) for record in records)
            )
            for marks in (column_marks(table.take(held), np.arange(len(held))) for held in places)
        ]
        if max(votes, default=0) <= 0:
            raise OtherHoldoutError(
                f"the {n_held:,} rows that it held out last are not in this series, whole and in "
                "their row order"
            )
        earlier = places[int(np.argmax(votes))]
    unseen = np.isin(split.held, earlier) | (split.held > earlier[-1])
    if table.groups is not None:
        unseen = ~np.isin(table.groups[split.held], table.groups[split.held[~unseen]])
    split = split if unseen.all() else replace(split, held=split.held[unseen])
    if unseen.sum() < 2 or past.has_seen(split):
        raise OtherHoldoutError(CROSSED)
    in_time = earlier
    if table.groups is not None:
        in_time = earlier[np.argsort(table.groups[earlier], kind="stable")]
    checked = in_time[: latest.get("n_checked", 0)]
    return Continuation(split, checked, not np.array_equal(split.held, earlier))
