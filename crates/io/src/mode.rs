//! The access modes of a file.

use tutti_core::{Result, fail};

use crate::Direction;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Mode: u32 {
        const READ_ONLY = 1 << 0;
        const READ_WRITE = 1 << 1;
        const WRITE_ONLY = 1 << 2;
        const CREATE = 1 << 3;
        const EXCLUSIVE = 1 << 4;
        const DELETE_ON_CLOSE = 1 << 5;
        const UNIQUE_OPEN = 1 << 6;
        const SEQUENTIAL = 1 << 7;
        const APPEND = 1 << 8;
    }
}

impl Mode {
    pub(crate) fn checked(self) -> Result<Self> {
        if (self & (Self::READ_ONLY | Self::READ_WRITE | Self::WRITE_ONLY)).bits().count_ones() != 1 {
            fail!(Amode, "amode must have exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
        } else if self.contains(Self::READ_ONLY) && self.intersects(Self::CREATE | Self::EXCLUSIVE) {
            fail!(Amode, "amode has MPI_MODE_RDONLY together with MPI_MODE_CREATE or MPI_MODE_EXCL");
        } else if self.contains(Self::READ_WRITE | Self::SEQUENTIAL) {
            fail!(Amode, "amode has MPI_MODE_RDWR together with MPI_MODE_SEQUENTIAL");
        }
        Ok(self)
    }

    pub(crate) fn allow(self, direction: Direction) -> Result<()> {
        match direction {
            Direction::Read if self.contains(Self::WRITE_ONLY) => fail!(Access, "fh was opened with MPI_MODE_WRONLY"),
            Direction::Write if self.contains(Self::READ_ONLY) => fail!(ReadOnly, "fh was opened with MPI_MODE_RDONLY"),
            _ => Ok(()),
        }
    }

    pub(crate) fn allow_random_access(self) -> Result<()> {
        if self.contains(Self::SEQUENTIAL) {
            fail!(UnsupportedOperation, "fh was opened with MPI_MODE_SEQUENTIAL, which does not allow this call");
        }
        Ok(())
    }
}
