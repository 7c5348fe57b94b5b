"""Bring the records of formats 1 and 2 up to date, so that all other code sees one format.

Reading converts them in memory. The first write converts them in the store.
"""

import math
import re
from dataclasses import replace

from skholdout.accounting import PRIVACY_KIND, Pattern, Transcript, Wealth
from skholdout.ledger._protocol import Account, Record

_HARMLESS = ("response_method", "pos_label", "labels", "average", "zero_division", "multi_class")
_OPTION = re.compile(r"(\w+)=(.*?)(?=, \w+=|\)[^()]*$|$)|(['\"]).*?\3", re.DOTALL)
_PLAIN = re.compile(r"True|False|None|-?(\d+\.?\d*(e[-+]?\d+)?|inf|nan)|\([-\d., e]*\)")


def upgraded_account(account: Account) -> Account:
    state = dict(account.state)
    if account.kind == PRIVACY_KIND:
        state["orders"] = state.pop("rooms", state.get("orders"))
    elif "transcript" in state:
        state = state if state.pop("version", 1) == 2 else _from_format_1(account)
        state["notes"].pop("first_release", None)
        learned = {"has_looked": True} if state["transcript"]["n_certificates"] else {}
        calls = state["experience"].get("calls")
        state["experience"] = learned | ({"calls": calls} if calls else {})
    return replace(account, identity=_without_labels(account.identity), state=state)


def upgraded_entry(entry: Record) -> Record:
    """Also drop what may give away a label or a secret: hashed labels by id, and free text."""
    entry = _without_labels(entry)
    if entry.get("kind") == "answer":
        # Format 1 spent a share on each answer, which its two ends divided.
        allowance = entry.pop("log_allowance", 0.0) - math.log(2)
        entry |= {"log_level": entry.pop("log_wealth", allowance), "precision": entry["tolerance"]}
    if entry.get("parameters"):
        entry["parameters"] = [
            {
                name: value
                for name, value in each.items()
                if _PLAIN.fullmatch(str(value))
                and (not isinstance(value, str) or not value.strip("-.").isdigit())
            }
            for each in entry["parameters"]
        ]
    if "(" in entry.get("metric", ""):
        name = _OPTION.sub(_shown_option, entry["metric"])
        if "claim" in entry:
            entry["claim"] = entry["claim"].replace(entry["metric"], name)
        entry["metric"] = name
    return entry


def _from_format_1(account: Account) -> Record:
    """Take over the shares that its numbered answers and certificates have not yet used."""
    old, notes = account.state["transcript"], {}
    counts = {name: old[name] for name in ("n_queries", "n_wrong", "n_certificates")}
    wealth = Wealth(Pattern(**old["pattern"]), old["log_detail"])
    if account.kind == "mechanism":
        transcript = Transcript(whole=replace(wealth, log_unspent=-math.log(account.n_entries + 1)))
    else:
        share = 0.2 / (old["n_queries"] + 1) + 0.8 / (old["n_certificates"] + 1)
        # Its searches saw every row, so the reserve too starts from all that they revealed.
        transcript = Transcript.with_reserve(Wealth(Pattern(), wealth.log_weight, math.log(share)))
        notes = {"drop_in": account.state["drop_in"]}
    return {
        "transcript": replace(transcript, **counts).to_record(),
        "reserve_share": 0.5 if transcript.reserve else 0.0,
        "closed": False,
        "experience": {},
        "failures": [],
        "notes": notes,
    }


def _shown_option(found: re.Match[str]) -> str:
    name, value = found[1], found[2]
    if name in _HARMLESS or (name and _PLAIN.fullmatch(value)):
        return found[0]
    return f"{name}=..." if name else "..."


def _without_labels(record: Record) -> Record:
    """Keep which ids a record watched, and drop their labels."""
    record = dict(record)
    if watched := record.pop("id_labels", None):
        record["ids"] = b"".join(int(key, 16).to_bytes(8, "little") for key in watched).hex()
    return record
