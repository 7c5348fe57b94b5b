"""Get the sealed rows to worker processes without putting them in any pickle.

A pickle holds a reference. Workers on this machine read a private spill file, written when the
reference is first pickled; Dask workers ask their scheduler. Each process keeps what it loaded.
"""

import hashlib
import os
import pickle
import shutil
import sys
import tempfile
import threading
import uuid
import weakref
from collections import OrderedDict
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from joblib.parallel import get_active_backend

T = TypeVar("T")

_PARCELS_KEPT = 4
_loaded: OrderedDict[str, Any] = OrderedDict()
_made_here: weakref.WeakValueDictionary[str, "Parcel[Any]"] = weakref.WeakValueDictionary()

# Two locks, because loading waits for Dask's event loop, which may itself be pickling a parcel.
_loading = threading.RLock()
_spilling = threading.RLock()


class _Spill(NamedTuple):
    path: str
    checksum: str

    def read(self) -> bytes | None:
        """Return the payload from the file, or else from a Dask scheduler."""
        try:
            payload = Path(self.path).read_bytes()
        except OSError:
            payload = None
        if not self._matches(payload) and "distributed" in sys.modules:
            from skholdout.model_selection._dask_locker import collect

            payload = collect(self.locker_name)
        return payload if self._matches(payload) else None

    @property
    def locker_name(self) -> str:
        return os.path.basename(self.path)

    def _matches(self, payload: bytes | None) -> bool:
        # A saved search can outlive its spill file, and anyone may then reuse the path.
        return payload is not None and hashlib.sha256(payload).hexdigest() == self.checksum


class Parcel(Generic[T]):
    """Contents that pickle as a reference, and last as long as the original parcel."""

    def __init__(self, contents: T | None) -> None:
        self._contents = contents
        self._name = f"skholdout-{uuid.uuid4().hex}"
        self._spill: _Spill | None = None
        if contents is not None:
            _made_here[self._name] = self

    def open(self) -> T | None:
        """Return the contents, or None if this process cannot reach them."""
        if self._contents is not None:
            return self._contents
        with _loading:
            if self._name not in _loaded:
                payload = None if self._spill is None else self._spill.read()
                if payload is None:
                    return None
                _loaded[self._name] = pickle.loads(payload)
                if len(_loaded) > _PARCELS_KEPT:
                    _loaded.popitem(last=False)
            _loaded.move_to_end(self._name)
            return _loaded[self._name]

    def offer_to_workers(self) -> None:
        """Under joblib's Dask backend, leave the contents with the scheduler."""
        client = getattr(get_active_backend()[0], "client", None)
        if self._contents is not None and hasattr(client, "run_on_scheduler"):
            from skholdout.model_selection._dask_locker import deposit

            spill = self._spilled()
            deposit(client, spill.locker_name, Path(spill.path).read_bytes, holder=self)

    def __reduce__(self) -> tuple[Any, ...]:
        spill = self._spill if self._contents is None else self._spilled()
        return _receive, (self._name, *(spill or (None, None)))

    def _spilled(self) -> _Spill:
        with _spilling:
            # Systems clear out old temporary files, and a notebook may stay open for weeks.
            if self._spill is None or not os.path.exists(self._spill.path):
                payload = pickle.dumps(self._contents, pickle.HIGHEST_PROTOCOL)
                folder = tempfile.mkdtemp(prefix="skholdout-rows-")
                Finalize(self, shutil.rmtree, (folder,), {"ignore_errors": True}, exitpriority=-100)
                path = Path(folder, f"skholdout-{uuid.uuid4().hex}")
                path.write_bytes(payload)
                self._spill = _Spill(str(path), hashlib.sha256(payload).hexdigest())
            return self._spill


def _receive(name: str, path: str | None, checksum: str | None) -> Parcel[Any]:
    parcel = _made_here.get(name)
    if parcel is None:
        parcel = Parcel(None)
        parcel._name = name
        parcel._spill = _Spill(path, checksum) if path and checksum else None
    return parcel
