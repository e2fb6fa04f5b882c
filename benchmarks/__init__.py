"""pauca beside its peers. Run `uv run --group peers python -m benchmarks`."""
