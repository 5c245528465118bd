//! The Linux calls that Tutti needs, made safe.
