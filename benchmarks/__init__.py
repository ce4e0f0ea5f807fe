"""Times ogive beside its peers. See docs/benchmarks.md."""
