//! What the maker of an engine decides.

use std::time::Instant;

/// The engine reads no other clock than the one that it is given.
pub type Clock = fn() -> Instant;

/// Whether a long message is copied straight between two processes of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum SingleCopy {
    /// When that is the faster path.
    Auto,
    On,
    Off,
}

#[derive(Clone, Debug)]
pub struct Config {
    /// The longest message that is sent without waiting for its receive, unless its transport allows more.
    pub eager_limit: usize,
    /// How many bytes of unexpected messages the engine holds, over all its peers.
    pub unexpected_limit: usize,
    pub single_copy: SingleCopy,
    /// Whether a receiver times direct copies against frames, and takes the faster.
    pub times_paths: bool,
    /// Whether those timings count in what it costs the sender to rewrite a buffer that has been copied from.
    pub counts_rewrites: bool,
    /// Whether a receiver copies the rest of a message whose frames have stopped coming.
    pub takes_over: bool,
    /// Whether buffers that carry many direct copies are moved to huge pages.
    pub huge_pages: bool,
    pub clock: Clock,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            eager_limit: 64 << 10,
            unexpected_limit: 64 << 20,
            single_copy: SingleCopy::Auto,
            times_paths: true,
            counts_rewrites: true,
            takes_over: true,
            huge_pages: true,
            clock: Instant::now,
        }
    }
}
