//! Text that is made for each rank: the label of its lines, or the name of its file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::{Instant, SystemTime};

use anyhow::{Result, bail};

use crate::hosts::Host;
use crate::message::Id;

#[derive(Clone, PartialEq)]
pub enum Piece {
    Text(Vec<u8>),
    Rank,
    /// With as many digits as the size of its world, as in Open MPI's folders.
    PaddedRank,
    /// The rank, after the number of its world if it was spawned.
    Name,
    /// The number of its world, counting from this.
    World(u32),
    Host,
    HostNumber,
    /// Seconds since the job began.
    Elapsed,
    Date,
}

/// What a pattern can ask about a rank.
pub struct Origin {
    pub id: Id,
    pub size: u32,
    pub host: Host,
    pub host_name: String,
    pub start: Instant,
}

#[derive(Clone, Default)]
pub struct Pattern(pub Vec<Piece>);

pub fn text(text: impl AsRef<OsStr>) -> Piece {
    Piece::Text(text.as_ref().as_bytes().into())
}

impl Pattern {
    /// Reads Hydra's notation.
    pub fn parse(pattern: &OsStr) -> Result<Self> {
        let (mut bytes, mut pieces) = (pattern.as_bytes().iter(), Vec::new());
        while let Some(&byte) = bytes.next() {
            pieces.push(match if byte == b'%' { bytes.next().copied() } else { None } {
                Some(b'r') => Piece::Rank,
                Some(b'g') => Piece::World(0),
                Some(b'h') => Piece::Host,
                Some(b'p') => Piece::HostNumber,
                Some(b't') => Piece::Elapsed,
                Some(b'%') => text("%"),
                None if byte != b'%' => Piece::Text(vec![byte]),
                _ => bail!("a % in '{}' is not %r, %g, %h, %p, %t or %%", pattern.display()),
            });
        }
        Ok(Self(pieces))
    }

    pub fn expand(&self, origin: &Origin) -> OsString {
        let Origin { id: Id { world, rank }, size, host, host_name, start } = origin;
        let bytes = |piece: &Piece| match piece {
            Piece::Text(bytes) => bytes.clone(),
            Piece::PaddedRank => format!("{rank:00$}", size.ilog10() as usize + 1).into(),
            Piece::Name if *world > 0 => format!("{world}.{rank}").into(),
            Piece::Rank | Piece::Name => rank.to_string().into(),
            Piece::World(first) => (first + world).to_string().into(),
            Piece::Host => host_name.clone().into(),
            Piece::HostNumber => host.to_string().into(),
            Piece::Elapsed => format!("{:.6}", start.elapsed().as_secs_f64()).into(),
            Piece::Date => humantime::format_rfc3339_millis(SystemTime::now()).to_string().into(),
        };
        OsString::from_vec(self.0.iter().flat_map(bytes).collect())
    }
}
