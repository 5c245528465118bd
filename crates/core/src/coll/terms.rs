//! Under `TUTTI_CHECK`: each rank compares a collective call with that of the rank before it, and only then makes it.

use std::fmt::Write;

use tutti_datatype::Op;

use super::signatures::{self, Flow};
use super::{Blocks, Call, Reduction, Root};
use crate::{Buffer, Comm, Result, fail};

const TEXT_BYTES: usize = 128;

/// What all ranks must agree on, and this rank's buffers.
pub struct Terms {
    words: String,
    op: Option<Op>,
    flow: Option<Flow>,
    /// The blocks that it sends and receives. Those that are in place count as received.
    pub(super) sent: Vec<Buffer>,
    pub(super) received: Vec<Buffer>,
}

impl Comm {
    /// Whether `TUTTI_CHECK` can have its ranks compare their calls. Another job may not be checking.
    pub(crate) fn may_compare(&self) -> bool {
        !self.is_inter() && !self.group().addresses().any(|member| self.rank_state().is_foreign(member))
    }
}

impl Terms {
    pub(super) fn of(procedure: &str) -> Self {
        Self { words: procedure.into(), op: None, flow: None, sent: Vec::new(), received: Vec::new() }
    }

    /// The same, with the `v` of a call whose `blocks` vary.
    pub(super) fn of_form(procedure: &str, blocks: &Blocks) -> Self {
        Self::of(&format!("{procedure}{}", if blocks.as_regular().is_some() { "" } else { "v" }))
    }

    pub(super) fn root(mut self, root: Root) -> Self {
        if let Root::Rank(root) = root {
            _ = write!(self.words, ", root {root}");
        }
        self
    }

    pub(super) fn moving(
        self,
        flow: Flow,
        sent: impl IntoIterator<Item = Buffer>,
        received: impl IntoIterator<Item = Buffer>,
    ) -> Self {
        let mut terms =
            Self { flow: Some(flow), sent: Vec::from_iter(sent), received: Vec::from_iter(received), ..self };
        if let (Flow::Alike, Some(operand)) = (flow, terms.sent.iter().chain(&terms.received).next()) {
            _ = write!(terms.words, ", {} bytes", operand.len());
        }
        terms
    }

    pub(super) fn reducing(mut self, reduction: &Reduction, operand: &Buffer, result: Option<&Buffer>) -> Self {
        let name;
        (self.op, name) = reduction.describe();
        _ = write!(self.words, ", {name}");
        let is_in_place = result.is_some_and(|result| result.aliases(operand));
        match is_in_place {
            true => self.moving(Flow::Alike, None, [operand.clone()]),
            false => self.moving(Flow::Alike, [operand.clone()], result.cloned()),
        }
    }

    #[cold]
    pub(super) async fn compare(self, call: &Call) -> Result<()> {
        let (comm, mut texts) = (call.comm(), [[b' '; TEXT_BYTES]; 2]);
        let element = self.sent.iter().chain(&self.received).find_map(|block| block.datatype()?.element());
        if let Some((op, element)) = self.op.zip(element).filter(|&(op, element)| op.is_extension_on(element)) {
            fail!(Op, "op is {}, which the standard does not define for {}", op.name(), element.name());
        }
        if !comm.may_compare() {
            return Ok(());
        }
        texts[0][..self.words.len()].copy_from_slice(self.words.as_bytes());
        let [ours, theirs] = [call.scratch(TEXT_BYTES)?, call.scratch(TEXT_BYTES)?];
        let [next, before] = [1, comm.size() - 1].map(|step| (comm.rank() + step) % comm.size());
        ours.write(0, &texts[0]);
        call.exchange(&ours, next, &theirs, before).await?;
        texts[1].copy_from_slice(&theirs.to_vec()?);
        if texts[0] != texts[1] {
            let (rank, other, label) = (comm.rank(), String::from_utf8_lossy(texts[1].trim_ascii()), comm.label());
            fail!(NotSame, "on {label}, rank {rank} calls {}, but rank {before} calls {other}", self.words);
        }
        let Some(flow) = self.flow else { return Ok(()) };
        signatures::compare(call, flow, &self.sent, &self.received).await
    }
}
