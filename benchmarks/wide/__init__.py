"""Every public call on a tiny, a usual and a tenfold input, beside a peer or plain NumPy.

A group takes a size, and yields the usual input's description, and then for each call its name,
the call, and any peer's name and call. `ONLY=text` keeps to the calls with that in their names.
"""

import os
import re
import time
import warnings

import pauca
from benchmarks.measuring import header, race, row
from benchmarks.wide import commands, neural, signals, tables

SIZES = 0.01, 1, 10
GROUPS = *signals.GROUPS, *tables.GROUPS, *neural.GROUPS, *commands.GROUPS
# These only hold settings, or run in every model that is made of them.
_PARTS = "Binomial", "L1", "Penalty", *pauca.blocks.__all__


def everything():
    timed = set(_PARTS)
    for group in GROUPS:
        lines = zip(*map(group, SIZES), strict=True)
        print(f"\n{next(lines)[1]}\n")
        header("call", "usual time", "growth", "peer", "tiny", "usual", "tenfold")
        for cases in lines:
            timed.update(re.findall(r"\w+", cases[0][0]))
            if os.environ.get("ONLY", "") in cases[0][0]:
                _compare(cases)
    modules = [pauca, *(each for each in map(pauca.__getattr__, pauca.__all__) if _is_module(each))]
    public = {n for m in modules for n in m.__all__ if not _is_module(getattr(m, n))}
    return [f"{name} is not timed" for name in sorted(public - timed)]


def _compare(cases):
    times = []
    with warnings.catch_warnings(action="ignore"):
        cases[0][1]()  # it may have to compile
        for _, ours, *peer in cases:
            calls = {"ours": ours} | ({"peer": peer[1]} if peer else {})
            times.append(race(calls, seconds=0.1, clock=time.perf_counter)[0])
    _, usual, tenfold = (each["ours"] for each in times)
    ratios = [f"{_rounded(each['peer'] / each['ours'])}" if peer else "" for each in times]
    shown = f"{_rounded(1000 * usual)} ms" if usual < 1 else f"{usual:.1f} s"
    row(f"`{cases[0][0]}`", shown, _rounded(tenfold / usual), peer[0] if peer else "", *ratios)


def _rounded(number):
    return f"{float(f'{number:.2g}'):g}"


def _is_module(thing):
    return isinstance(thing, type(pauca))
