//! What tools can watch: performance variables and events. With the settings, these are what `MPI_T` offers.

mod events;
mod variables;

pub use events::{EVENT_TYPES, EventType, TICKS_PER_SECOND, now};
pub use tutti_engine::{Event, EventKind};
pub(crate) use variables::Meters;
pub use variables::{Measure, VARIABLES, Variable};

/// A subject by which settings, variables and events are grouped.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumMessage, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    /// The settings, which the environment can give too.
    Settings,
    /// Receives and messages that wait for each other.
    Matching,
    /// Messages by the path that they take.
    Traffic,
    /// One-sided communication.
    Windows,
    /// MPI-IO.
    Files,
}

impl Category {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn about(self) -> &'static str {
        strum::EnumMessage::get_documentation(&self).unwrap_or_default()
    }
}
