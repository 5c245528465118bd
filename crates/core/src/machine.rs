//! What ranks are bound to, and the pretend machine that `TUTTI_MACHINE` describes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tutti_sys::machine::{Machine, Resource, Shape};

/// The part of the machine that each rank is bound to, as `mpiexec -bind-to` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Binding {
    None,
    HwThread,
    Core,
    #[strum(serialize = "package", to_string = "socket")]
    Socket,
    Numa,
}

impl Binding {
    pub fn resource(self) -> Option<Resource> {
        match self {
            Self::None => None,
            Self::HwThread => Some(Resource::HardwareThread),
            Self::Core => Some(Resource::Core),
            Self::Socket => Some(Resource::Socket),
            Self::Numa => Some(Resource::NumaNode),
        }
    }
}

/// The machine that ranks act on: the real one, or one of `shape`. Its text is `SHAPE` or `SHAPE:BINDING`.
#[derive(Clone, Copy, Debug, Default)]
pub struct MachineSetting {
    pub shape: Option<Shape>,
    /// With none, the ranks get even consecutive blocks of the shape.
    pub binding: Option<Binding>,
}

impl MachineSetting {
    pub const NAME: &str = "TUTTI_MACHINE";

    /// The machine as a process that belongs to no job sees it.
    pub fn whole(self) -> Machine {
        self.shape.map_or(Machine::Real, Machine::whole)
    }

    /// The machine as one of a host's `members` sees it.
    pub fn seen_by(self, member: usize, members: usize) -> Machine {
        let Some(shape) = self.shape else { return Machine::Real };
        let allowed = match self.binding.map(Binding::resource) {
            None => shape.block(member, members),
            Some(None) => 0..shape.cpus(),
            Some(Some(resource)) => shape.in_turn(resource, member),
        };
        Machine::Described { shape, allowed, quota: None, simulated: None }
    }
}

impl FromStr for MachineSetting {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        Ok(match text.split_once(':') {
            None if text.is_empty() => Self::default(),
            None => Self { shape: Some(text.parse()?), binding: None },
            Some((shape, binding)) => {
                Self { shape: Some(shape.parse()?), binding: Some(binding.parse().map_err(drop)?) }
            }
        })
    }
}

impl fmt::Display for MachineSetting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.shape.iter().try_for_each(|shape| shape.fmt(f))?;
        self.binding.iter().try_for_each(|binding| write!(f, ":{binding}"))
    }
}
