"""`cargo xtask conformance`: the test suites of other projects, on Tutti."""
