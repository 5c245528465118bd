//! Under `TUTTI_CHECK`: each rank compares a collective call with that of the rank before it, and only then makes it.

use std::fmt::Write;

use super::{Call, Reduction, Root};
use crate::{Buffer, Result, fail};

const TEXT_BYTES: usize = 128;

/// What all ranks must agree on, in words.
pub struct Terms(String);

impl Terms {
    pub(super) fn of(procedure: &str) -> Self {
        Self(procedure.into())
    }

    pub(super) fn root(mut self, root: Root) -> Self {
        if let Root::Rank(root) = root {
            _ = write!(self.0, ", root {root}");
        }
        self
    }

    pub(super) fn bytes(mut self, bytes: usize) -> Self {
        _ = write!(self.0, ", {bytes} bytes");
        self
    }

    pub(super) fn reducing(mut self, reduction: &Reduction, operand: &Buffer) -> Self {
        _ = write!(self.0, ", {}", reduction.name());
        self.bytes(operand.len())
    }

    #[cold]
    pub(super) async fn compare(self, call: &Call) -> Result<()> {
        let (comm, mut texts) = (call.comm(), [[b' '; TEXT_BYTES]; 2]);
        // Another job may not be checking.
        if comm.is_inter() || comm.group().addresses().any(|member| comm.rank_state().is_foreign(member)) {
            return Ok(());
        }
        texts[0][..self.0.len()].copy_from_slice(self.0.as_bytes());
        let [ours, theirs] = [call.scratch(TEXT_BYTES)?, call.scratch(TEXT_BYTES)?];
        let [next, before] = [1, comm.size() - 1].map(|step| (comm.rank() + step) % comm.size());
        ours.write(0, &texts[0]);
        call.exchange(&ours, next, &theirs, before).await?;
        texts[1].copy_from_slice(&theirs.to_vec()?);
        if texts[0] != texts[1] {
            let (rank, other, label) = (comm.rank(), String::from_utf8_lossy(texts[1].trim_ascii()), comm.label());
            fail!(NotSame, "on {label}, rank {rank} calls {}, but rank {before} calls {other}", self.0);
        }
        Ok(())
    }
}
