"""Parquet files. Each worker opens them itself and streams its own row groups."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import numpy as np
from joblib import delayed

from skholdout.marginals._data._discretising import rows_per_block
from skholdout.marginals._data._schema import Chunk, Schema
from skholdout.marginals._data._source import RowSum, Source
from skholdout.marginals._data._table_formats import TableFormats
from skholdout.marginals._data._workers import add_results, n_workers, progress_bar
from skholdout.marginals._domain import plain

_TASK_ROWS = (2**16, 2**21)
_INT96 = "us"  # Nanoseconds would wrap round after the year 2262.
_MISSING_FOLDER = "__HIVE_DEFAULT_PARTITION__"


@contextmanager
def _reading(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(
            f"There is no Parquet file or folder {path!r}. Every worker must see it at this path."
        ) from None
    except (pa.ArrowException, OSError) as error:
        # The reader's own words may quote the file's contents.
        raise ValueError(
            f"{path!r} cannot be read as Parquet ({type(error).__name__}): it is damaged, not "
            "readable, in another format, or has a type that pyarrow lacks, such as Int128. "
            "For CSV, pass pandas.read_csv(path, chunksize=100000)."
        ) from None


@dataclass(frozen=True)
class _File:
    """One file, with the values that its ``key=value`` folders give to all its rows."""

    filesystem: Any
    path: str
    columns: tuple[str, ...]
    constants: dict[str, str | None]
    group_rows: tuple[int, ...]

    def completed(self, table: Any) -> Any:
        """Return stored columns with the folders' values, and with periods as their text."""
        import pyarrow as pa

        for place, field in enumerate(table.schema):
            if (frequency := _period_frequency(field)) is not None:
                table = table.set_column(place, field.name, _period_texts(table[place], frequency))
        for name, value in self.constants.items():
            table = table.append_column(name, pa.repeat(value, len(table)))
        return table


@dataclass(frozen=True, eq=False)
class _Piece:
    """Some row groups of a file, with the mask of their rows that are kept, if there is one."""

    file: _File
    row_groups: list[int]
    kept: np.ndarray | None

    def chunks(self, labels: Sequence[str], schema: Schema) -> Iterator[Chunk]:
        import pyarrow.parquet as pq

        file, start, wanted = self.file, 0, set(labels)
        stored = [name for name in file.columns if name in wanted]
        with _reading(file.path), file.filesystem.open_input_file(file.path) as stream:
            reader = pq.ParquetFile(
                stream, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit=_INT96
            )
            block_rows = rows_per_block(schema.n_features)
            for batch in reader.iter_batches(
                block_rows, self.row_groups, stored, use_threads=False
            ):
                chunk = Chunk.of_some_columns(file.completed(batch), schema.target_column, schema)
                rows, start = slice(start, start + len(batch)), start + len(batch)
                yield chunk if self.kept is None else replace(chunk, kept=self.kept[rows])


def _period_frequency(field: Any) -> str | None:
    """Arrow knows a pandas period only in a process where pandas has written or read one."""
    notes = field.metadata or {}
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(notes[b"ARROW:extension:metadata"])["freq"]
    is_period = getattr(field.type, "extension_name", None) == "pandas.period"
    return field.type.freq if is_period else None


def _period_texts(column: Any, frequency: str) -> Any:
    import pandas as pd
    import pyarrow as pa

    ordinals = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
    periods = pd.arrays.PeriodArray(ordinals, dtype=pd.PeriodDtype(frequency))
    return pa.array([plain(period) for period in periods], pa.string())


def _folder_values(relative_path: str) -> dict[str, str | None]:
    """Return what ``key=value`` folders say, as text: pyarrow would infer a type from them all."""
    pairs = (folder.split("=", 1) for folder in relative_path.split("/")[:-1] if "=" in folder)
    return {unquote(key): None if text == _MISSING_FOLDER else unquote(text) for key, text in pairs}


def _is_hidden(relative_path: str) -> bool:
    """Tell a writer's own files, such as _SUCCESS, from a folder whose key starts alike."""
    *folders, name = relative_path.split("/")
    parts = [name, *(folder for folder in folders if "=" not in folder or folder[:1] == ".")]
    return any(part.startswith((".", "_")) for part in parts)


def _files(location: Any, tables: TableFormats) -> Iterator[tuple[_File, Any]]:
    """Yield the files at a location, each with an empty table of its columns."""
    import pyarrow as pa
    import pyarrow.dataset as ds
    from pyarrow.fs import FileSystem

    location = os.fspath(location)
    if not location:
        raise ValueError("The path is empty. Give a Parquet file or a folder of them.")
    if "://" not in location:
        location = os.path.realpath(os.path.expanduser(location))
    with _reading(location):
        filesystem, root = FileSystem.from_uri(location)
        tables.refuse_stale_files(filesystem, root)
        parquet = ds.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96)
        dataset = ds.dataset(root, pa.schema([]), parquet, filesystem, ignore_prefixes=[])
    fragments = [f for f in dataset.get_fragments() if not _is_hidden(f.path.removeprefix(root))]
    if not fragments:
        raise ValueError(f"The folder {location!r} holds no Parquet files.")
    for fragment in fragments:
        with _reading(fragment.path):
            stored = fragment.physical_schema
            group_rows = tuple(group.num_rows for group in fragment.row_groups)
        index = (stored.pandas_metadata or {}).get("index_columns", [])
        columns = tuple(name for name in stored.names if name not in index)
        constants = _folder_values(fragment.path.removeprefix(root))
        constants = {name: value for name, value in constants.items() if name not in columns}
        file = _File(dataset.filesystem, fragment.path, columns, constants, group_rows)
        yield file, file.completed(stored.empty_table().select(columns))


def _count(row_sum: RowSum, pieces: list[_Piece], labels: Sequence[str], schema: Schema) -> Any:
    return row_sum.count_chunks(chunk for piece in pieces for chunk in piece.chunks(labels, schema))


class ParquetSource(Source):
    """Files and folders. Every footer is checked before any row is read."""

    def __init__(self, locations: Sequence[Any], y: Any, groups: Any) -> None:
        try:
            import pyarrow  # noqa: F401
        except ImportError as error:
            raise ImportError(
                "Reading Parquet files needs pyarrow. Install the extra: skholdout[parquet]."
            ) from error
        for name, given in (("y", y), ("groups", groups)):
            if given is not None and not isinstance(given, str):
                raise ValueError(f"With Parquet files, {name} must be the name of a column.")
        self._files: list[_File] = []
        tables = TableFormats()
        for location in locations:
            for file, empty in _files(location, tables):
                chunk = Chunk.of(empty, y, groups)
                if not self._files:
                    self.schema = replace(chunk.schema(), library="pandas")
                chunk.matched_to(self.schema, repr(file.path))
                self._files.append(file)
        path, copies = Counter(os.path.realpath(f.path) for f in self._files).most_common(1)[0]
        if copies > 1:
            raise ValueError(
                f"{path!r} is given more than once. Rows that count twice lose privacy; "
                "give each file once."
            )

    def _n_stored(self) -> int:
        return sum(sum(file.group_rows) for file in self._files)

    @property
    def _labels(self) -> list[str]:
        """The columns to read. The groups are needed only to choose the rows that are kept."""
        groups = self.schema.group_column if self._kept is None else None
        return self.schema.labels_at(self.positions) + ([groups] if groups else [])

    def chunks(self) -> Iterator[Chunk]:
        for pieces in self._batches(_TASK_ROWS[1]):
            for piece in pieces:
                yield from piece.chunks(self._labels, self.schema)

    def _batches(self, task_rows: int) -> Iterator[list[_Piece]]:
        """Yield the row groups of each task, by file."""
        pieces: list[_Piece] = []
        task_start = start = stop = 0
        for file in self._files:
            row_groups: list[int] = []
            for number, n_rows in enumerate(file.group_rows):
                row_groups.append(number)
                stop += n_rows
                is_full = stop - task_start >= task_rows
                if is_full or number == len(file.group_rows) - 1:
                    kept = None if self._kept is None else self._kept[start:stop]
                    pieces.append(_Piece(file, row_groups, kept))
                    row_groups, start = [], stop
                if is_full:
                    yield pieces
                    pieces, task_start = [], stop
        if pieces:
            yield pieces

    def total(self, row_sum: RowSum, n_jobs: int | None = None, verbose: int = 0) -> Any:
        n_rows = self._n_stored()
        task_rows = int(np.clip(n_rows // (8 * n_workers(n_jobs)), *_TASK_ROWS))
        tasks = [
            delayed(_count)(row_sum, pieces, self._labels, self.schema)
            for pieces in self._batches(task_rows)
        ]
        total = row_sum.zeros()
        with progress_bar(verbose) as bar:
            add_results(total, tasks, n_jobs, bar, prefer=row_sum.preferred_workers(n_rows))
        return total
