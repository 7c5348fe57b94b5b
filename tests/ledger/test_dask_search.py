"""A protected search on Dask workers that cannot see the client's files."""

import gc
import multiprocessing
import os
import pickle
import shlex
import sys
import tempfile
import time
from contextlib import closing
from multiprocessing import resource_tracker, spawn

import numpy as np
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from joblib import Parallel, delayed, parallel_config

from skholdout.exceptions import BudgetExceededError, SearchAborted
from skholdout.ledger import _address
from skholdout.marginals import PrivacyBudget, PrivateMarginalsTransformer
from tests.ledger.private_disk import require_private_disks, with_private_disk
from tests.ledger.searching import assert_all_recorded_once, scores_of, sealed_search


@pytest.fixture(scope="module")
def client_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("client")


@pytest.fixture(scope="module")
def cluster(client_folder, tmp_path_factory):
    """Two worker processes, each with an empty disk of its own where the client's files are."""
    require_private_disks()
    launcher = tmp_path_factory.mktemp("launcher") / "python"
    command = with_private_disk(client_folder, "16m", [sys.executable])
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)
    resource_tracker.ensure_running()
    executable = spawn.get_executable()
    multiprocessing.set_executable(str(launcher))
    try:
        with LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster:
            yield cluster
    finally:
        multiprocessing.set_executable(executable)


@pytest.fixture
def client(cluster, client_folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(client_folder))
    # A client that a test closes inside its own `with` block stays Dask's default scheduler.
    with closing(Client(cluster)) as client:
        yield client


def lockers(cluster):
    return [name for name in list(cluster.scheduler.plugins) if name.startswith("skholdout")]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_search_gives_the_same_scores_as_in_one_process(client, client_folder, postgres_address):
    search, rows = sealed_search(postgres_address, n_jobs=-1)
    with parallel_config(backend="dask"):
        search.fit(*rows)

    assert os.listdir(client_folder) != []
    assert list(client.run(os.listdir, client_folder).values()) == [[], []]
    alone, rows = sealed_search(None)
    np.testing.assert_array_equal(scores_of(search), scores_of(alone.fit(*rows)))
    assert search.cv.status().n_wrong == alone.cv.status().n_wrong > 0
    assert_all_recorded_once(search)


@pytest.mark.slow
def test_the_holdout_reaches_each_worker_once(client, cluster, postgres_address):
    class TaskSizes(SchedulerPlugin):
        def update_graph(self, scheduler, *, tasks, **_):
            sizes.extend(len(pickle.dumps(scheduler.tasks[key].run_spec)) for key in tasks)

    def count_collections():
        from skholdout.model_selection._sealed import _dask_locker

        collect, _dask_locker.collected = _dask_locker.collect, []
        _dask_locker.collect = lambda name: _dask_locker.collected.append(name) or collect(name)

    def n_collections():
        return len(sys.modules["skholdout.model_selection._sealed._dask_locker"].collected)

    sizes = []
    cluster.scheduler.add_plugin(TaskSizes(), name="sizes")
    client.run(count_collections)
    search, rows = sealed_search(postgres_address, n_jobs=-1, n_rows=20_600, holdout_size=20_000)
    with parallel_config(backend="dask"):
        search.fit(*rows).fit(*rows)
    cluster.scheduler.remove_plugin("sizes")

    assert search.cv.status().n_queries == 24
    assert max(client.run(n_collections).values()) == 1
    assert sum(sizes) / 24 < 0.1 * 20_000 * rows[0][0].nbytes


@pytest.mark.parametrize("name", ["study.db", None])
def test_a_sqlite_ledger_that_workers_cannot_see_is_an_error(
    client, client_folder, name, monkeypatch
):
    # This process may already have a folder for temporary ledgers, where the workers can see it.
    monkeypatch.setattr(_address, "_temporary_folder", lambda: tempfile.mkdtemp())
    search, rows = sealed_search(name and client_folder / name, n_jobs=-1)
    with parallel_config(backend="dask"), pytest.raises(SearchAborted, match="PostgreSQL ledger"):
        search.fit(*rows)
    assert search.cv.status().n_queries == 0
    assert list(client.run(os.listdir, client_folder).values()) == [[], []]


def test_workers_share_one_privacy_budget(client, postgres_address):
    def fits(transformer):
        try:
            transformer.fit(np.eye(3, dtype=int))
        except BudgetExceededError:
            return False
        return True

    budget = PrivacyBudget(2.0, 1e-9, ledger=postgres_address)
    clones = [PrivateMarginalsTransformer(domain=[0, 1], budget=budget) for _ in range(4)]
    with parallel_config(backend="dask"):
        assert sum(Parallel(n_jobs=-1)(map(delayed(fits), clones))) == 2
    assert budget.spent == 2.0


def test_the_scheduler_keeps_the_holdout_no_longer_than_splitter_and_client(client, cluster):
    wait_until(lambda: lockers(cluster) == [])
    searches = [sealed_search(None) for _ in range(2)]
    with parallel_config(backend="dask"):
        assert [len(list(search.cv.split(*rows))) for search, rows in searches * 2] == [3] * 4
    assert len(lockers(cluster)) == 2
    assert not client.list_datasets()

    searches.pop()
    gc.collect()
    wait_until(lambda: len(lockers(cluster)) == 1)
    client.close()
    wait_until(lambda: lockers(cluster) == [])
