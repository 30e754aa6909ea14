"""Benchmarks. docs/performance.md describes the cases and holds the current figures."""
