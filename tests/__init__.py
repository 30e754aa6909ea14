"""The tests that drive the binary."""
