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
from contextlib import suppress
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, Generic, TypeVar

from joblib.parallel import get_active_backend

T = TypeVar("T")

_PARCELS_KEPT = 4
_loaded: OrderedDict[str, Any] = OrderedDict()
_made_here: weakref.WeakValueDictionary[str, "Parcel[Any]"] = weakref.WeakValueDictionary()
_lock = threading.RLock()


class Parcel(Generic[T]):
    """Contents that pickle as a reference, and last as long as the original parcel."""

    def __init__(self, contents: T | None) -> None:
        self._contents = contents
        self._name = f"skholdout-{uuid.uuid4().hex}"
        self._path: str | None = None
        self._checksum: str | None = None
        if contents is not None:
            _made_here[self._name] = self

    def open(self) -> T | None:
        """Return the contents, or None if this process cannot reach them."""
        if self._contents is not None:
            return self._contents
        with _lock:
            if self._name not in _loaded:
                payload = self._read_spill() or self._fetch_from_dask()
                # A saved search can outlive its spill file, and anyone may then reuse the path.
                if payload is None or hashlib.sha256(payload).hexdigest() != self._checksum:
                    return None
                _loaded[self._name] = pickle.loads(payload)
                if len(_loaded) > _PARCELS_KEPT:
                    _loaded.popitem(last=False)
            _loaded.move_to_end(self._name)
            return _loaded[self._name]

    def offer_to_workers(self) -> None:
        """Under joblib's Dask backend, leave the contents with the scheduler."""
        client = getattr(get_active_backend()[0], "client", None)
        if client is None or self._contents is None or not hasattr(client, "publish_dataset"):
            return
        with _lock:
            if self._name not in client.list_datasets():
                client.publish_dataset(Path(self._spill()).read_bytes(), name=self._name)
                weakref.finalize(self, _withdraw, weakref.ref(client), self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._contents is not None:
            self._spill()
        return _receive, (self._name, self._path, self._checksum)

    def _spill(self) -> str:
        with _lock:
            if self._path is None or not os.path.exists(self._path):
                payload = pickle.dumps(self._contents, pickle.HIGHEST_PROTOCOL)
                folder = tempfile.mkdtemp(prefix="skholdout-rows-")
                Finalize(self, shutil.rmtree, (folder,), {"ignore_errors": True}, exitpriority=-100)
                path = os.path.join(folder, "rows")
                Path(path).write_bytes(payload)
                self._path, self._checksum = path, hashlib.sha256(payload).hexdigest()
            return self._path

    def _read_spill(self) -> bytes | None:
        with suppress(OSError):
            return None if self._path is None else Path(self._path).read_bytes()
        return None

    def _fetch_from_dask(self) -> bytes | None:
        distributed = sys.modules.get("distributed")
        with suppress(ValueError, KeyError):  # no client, or nothing published
            return None if distributed is None else distributed.get_client().get_dataset(self._name)
        return None


def _receive(name: str, path: str | None, checksum: str | None) -> Parcel[Any]:
    parcel = _made_here.get(name)
    if parcel is None:
        parcel = Parcel(None)
        parcel._name, parcel._path, parcel._checksum = name, path, checksum
    return parcel


def _withdraw(client_reference: weakref.ref[Any], name: str) -> None:
    client = client_reference()
    if client is not None and client.status == "running":
        # Collection can happen on any thread, so do not wait for the scheduler.
        client.loop.add_callback(client.unpublish_dataset, name)
