//! The C interface of Tutti.
