//! How a process learns of its job from a launcher.
