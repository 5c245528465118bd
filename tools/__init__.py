"""The tasks of `cargo xtask` that are written in Python. They need only its standard library."""
