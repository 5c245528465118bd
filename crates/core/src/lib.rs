//! The chapters of the MPI standard, free of any language binding.
//!
//! No state of a rank is static, and but for [`Gate`] nothing is `Sync`: a binding holds the gate while it
//! calls in, and the wait loop lets go of it while a call blocks.

mod buffer;
pub mod coll;
mod comm;
mod courtesy;
pub mod dynamic;
mod engine;
mod error;
mod fault;
mod fine;
mod gate;
mod group;
mod info;
mod network;
mod node_memory;
mod p2p;
mod partitioned;
mod process;
mod rank;
mod request;
pub mod rma;
pub mod session;
pub mod settings;
pub mod sim;
mod status;
mod task;
pub mod threads;
pub mod tool;
pub mod topo;
mod trace;
mod wait;
mod watch;

pub use buffer::Buffer;
pub use comm::{Comm, hardware_resources};
pub use error::{Class, Error, Result};
pub use fine::Carrier;
pub use gate::{Gate, Held};
pub use group::{Address, Group, Likeness};
pub use info::Info;
pub use node_memory::NodeMemory;
pub use p2p::{Message, Mode, SendBuffer};
pub use partitioned::Partitioned;
pub use rank::Rank;
pub use request::Request;
pub use session::Session;
pub use settings::Settings;
pub use status::{Peer, Status};
pub use trace::Phase;
pub use tutti_trace::Recorder;
pub use tutti_transport::tcp::{Card, Identity, Reach};
