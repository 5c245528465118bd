//! The pretend machine that `TUTTI_MACHINE` describes.

use std::fmt;
use std::str::FromStr;

use tutti_sys::machine::{Machine, Resource, Shape};

/// The part of a pretend machine that a rank acts as if it were bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Binding {
    None,
    HwThread,
    Core,
    #[strum(serialize = "package", to_string = "socket")]
    Socket,
    Numa,
    /// The processors from the first to the last, as `mpiexec` tells each rank.
    #[strum(to_string = "{0}-{1}")]
    Run(usize, usize),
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
        let allowed = match self.binding {
            None => shape.block(member, members),
            Some(Binding::None) => 0..shape.cpus(),
            Some(Binding::HwThread) => shape.in_turn(Resource::HardwareThread, member),
            Some(Binding::Core) => shape.in_turn(Resource::Core, member),
            Some(Binding::Socket) => shape.in_turn(Resource::Socket, member),
            Some(Binding::Numa) => shape.in_turn(Resource::NumaNode, member),
            Some(Binding::Run(first, last)) => first..last + 1,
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
                let shape: Shape = shape.parse()?;
                let binding = match binding.split_once('-').map(|(first, last)| (first.parse(), last.parse())) {
                    None => binding.parse().map_err(drop)?,
                    Some((Ok(first), Ok(last))) if first <= last && last < shape.cpus() => Binding::Run(first, last),
                    Some(_) => return Err(()),
                };
                Self { shape: Some(shape), binding: Some(binding) }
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
