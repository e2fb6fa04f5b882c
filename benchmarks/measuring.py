"""Fair timing, and tables."""

import time

from threadpoolctl import threadpool_limits


def race(calls, seconds=2.0, clock=time.process_time):
    """The best time and the result of each call, on one BLAS thread.

    The calls take turns, so a busy spell hits all alike. Each runs until it has had `seconds`.
    """
    best, spent, results = dict.fromkeys(calls, float("inf")), dict.fromkeys(calls, 0.0), {}
    with threadpool_limits(1):
        if "pauca" in calls:
            calls["pauca"]()  # it may have to compile
        while waiting := [name for name in calls if spent[name] <= seconds]:
            for name in waiting:
                start = clock()
                results[name] = calls[name]()
                elapsed = clock() - start
                best[name], spent[name] = min(best[name], elapsed), spent[name] + elapsed
    return best, results


def timed(call):
    """One run's CPU time and result."""
    best, results = race({"call": call}, seconds=0)
    return best["call"], results["call"]


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
