"""Tests of the tools. `tests/tests/tools.rs` runs them."""
