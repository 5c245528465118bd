//! The chapters of the MPI standard, free of any language binding.
//!
//! No state of a rank is static, and but for [`Gate`] nothing is `Sync`: a binding holds the gate while it
//! calls in, and the wait loop lets go of it while a call blocks.

pub mod coll;
mod comm;
pub mod dynamic;
mod event_loop;
pub mod examine;
mod fault;
mod fine;
mod gate;
mod group;
mod info;
mod join;
mod machine;
mod network;
mod node_memory;
mod outside;
mod p2p;
mod partitioned;
mod process;
mod profile;
mod rank;
mod rank_state;
mod request;
pub mod rma;
mod sequence;
pub mod session;
pub mod settings;
pub mod sim;
mod task;
pub mod threads;
pub mod tool;
pub mod topo;
mod trace;
mod wait;
mod watch;
mod yield_policy;

use tutti_engine as engine;

pub use comm::{Comm, hardware_resources};
pub use fine::Carrier;
pub use gate::{Gate, Held};
pub use group::{Address, Group, Likeness};
pub use info::Info;
pub use join::Joining;
pub use machine::{Binding, MachineSetting};
pub use node_memory::NodeMemory;
pub use p2p::{Message, Mode, SendBuffer};
pub use partitioned::Partitioned;
pub use rank::Rank;
pub use request::Request;
pub use session::Session;
pub use settings::Settings;
pub use task::{Parked, both, next_progress};
pub use trace::Phase;
pub use tutti_boot::NodeId;
pub use tutti_engine::{Buffer, Class, Error, Mirror, Peer, Result, Status, fail};
pub use tutti_trace::Recorder;
pub use tutti_transport::tcp::{Card, Identity, Reach};
