"""Time pauca beside its peers, check the answers, and print Markdown tables."""

import argparse
import importlib
import os
import sys
from importlib.metadata import version

import numpy as np  # noqa: F401  (loads the BLAS whose kernels the peers are given too)
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

SUITES = {
    "lasso": "lasso:photographs",
    "shapes": "lasso:other_shapes",
    "pursuit": "pursuit:race_spams",
    "planted": "pursuit:recovery",
    "restoration": "restoration:photographs",
    "learning": "learning:race",
    "threads": "scaling:threads",
    "memory": "scaling:memory",
    "linear": "linear_factors:race_peers",
    "nonlinear": "nonlinear_factors:experiments",
    "imputer": "imputation:real_tables",
    "rubin": "imputation:rubin",
    "large": "imputation:large_table",
    "neural": "neural:experiments",
    "streams": "beyond_memory:ten_gigabytes",
    "cluster": "beyond_memory:cluster",
    "batched": "batched:race_fista",
    "activations": "activations:race_autoencoder",
    "wide": "wide:everything",
    "commands": "commands:start_up",
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    chosen = parser.parse_args().suites or list(SUITES)
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"unknown suite {', '.join(unknown)}")

    # SPAMS bundles an old OpenBLAS, which falls back to slow kernels on processors newer than it.
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
    importlib.import_module("spams")
    kernels = {each["architecture"] for each in threadpool_info() if "architecture" in each}
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("pauca", "spams-bin", "scikit-learn")
    )
    print(
        f"{get_host_cpu_name()}, {os.cpu_count()} cores, BLAS for {', '.join(kernels)}; {packages}"
    )

    wrong = []
    for suite in chosen:
        module, function = SUITES[suite].split(":")
        print(f"\n## {suite}\n")
        wrong += getattr(importlib.import_module(f"benchmarks.{module}"), function)() or []
    if wrong:
        sys.exit("Wrong answers: " + "; ".join(wrong))


if __name__ == "__main__":
    main()
