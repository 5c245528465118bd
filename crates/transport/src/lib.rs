//! Moves frames between processes.
