"""Contention and kills. The tests run these small, and benchmarks/ledger_stress.py in full."""

import itertools
import random
import time

from tests.ledger.counting import FORK, assert_counted, count, in_processes, open_counter


def check_contention(ledger, n_processes, n_each):
    """All processes create the ledger at once, then charge one account."""

    def work(worker):
        uid = open_counter(ledger, "contended")
        return uid, [count(ledger, uid, worker=worker, turn=turn) for turn in range(n_each)]

    results = in_processes(work, n_processes)
    (uid,) = {uid for uid, _ in results}
    returned = [entry for _, entries in results for entry in entries]
    assert sorted(returned, key=lambda entry: entry["number"]) == ledger.entries(uid)
    assert_counted(ledger, uid, n_processes * n_each)
    return len(returned)


def check_kills(ledger, n_kills):
    """Kill one of two busy workers at a random moment, again and again.

    Returns the number of answers returned, and of those recorded but never returned.
    """
    uid, rng = open_counter(ledger, "killed"), random.Random(0)
    returned = []

    def work(worker, sender):
        for turn in itertools.count():
            # A write this short to a pipe arrives whole or not at all.
            sender.send(count(ledger, uid, worker=worker, turn=turn))

    def start(worker):
        receiver, sender = FORK.Pipe(duplex=False)
        process = FORK.Process(target=work, args=(worker, sender), daemon=True)
        process.start()
        sender.close()
        return process, receiver

    def kill(process, receiver):
        process.kill()
        process.join()
        assert process.exitcode == -9, "the worker failed before it was killed"
        with receiver:
            while True:
                try:
                    returned.append(receiver.recv())
                except EOFError:
                    return

    victim = start(0)
    for worker in range(1, n_kills + 1):
        # The wait begins at the first answer, so that the kill lands among charges.
        returned.append(victim[1].recv())
        rival = start(worker) if worker < n_kills else None
        time.sleep(rng.uniform(0, 0.02))
        kill(*victim)
        assert ledger.read(uid).n_entries >= max(entry["number"] for entry in returned)
        victim = rival

    entries = ledger.entries(uid)
    assert_counted(ledger, uid, len(entries))
    assert all(entries[entry["number"] - 1] == entry for entry in returned)
    assert len({(entry["worker"], entry["turn"]) for entry in entries}) == len(entries)
    assert len(entries) - len(returned) <= n_kills
    return len(returned), len(entries) - len(returned)
