"""What the tests, the benchmark and the linter share."""
