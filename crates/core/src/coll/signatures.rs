//! Under `TUTTI_CHECK`: comparing the types of a collective's blocks. Their signatures travel first, as they will.

use bytemuck::{Pod, Zeroable};
use tutti_datatype::Basic;

use super::values::values;
use super::{Allgather, Alltoall, Blocks, Call, Collective, Gather, NeighborAlltoall, Root, Scatter};
use crate::{Buffer, Result, fail};

/// Which blocks go where.
#[derive(Clone, Copy)]
pub(super) enum Flow {
    /// All ranks have one of the same type.
    Alike,
    Gather(Root),
    Scatter(Root),
    Allgather,
    Alltoall,
    /// To each destination its own, or the only one.
    Neighbors,
}

/// With a length of zero, it matches anything.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Signature {
    len: usize,
    digest: u64,
    /// The sender, and the predefined type that all its data is of, if there is one.
    rank: u32,
    element: u32,
}

const SIZE: usize = size_of::<Signature>();

fn element_of(block: &Buffer) -> Option<Basic> {
    block.datatype()?.element()
}

pub(super) async fn compare(call: &Call, flow: Flow, sent: &[Buffer], received: &[Buffer]) -> Result<()> {
    let (rank, size) = (call.comm().rank(), call.comm().size());
    let (outgoing, incoming) = match flow {
        Flow::Alike => {
            let own = if sent.is_empty() { received } else { sent };
            (Vec::from_iter(own), own)
        }
        Flow::Gather(_) | Flow::Allgather if sent.is_empty() => (vec![&received[rank as usize]], received),
        Flow::Scatter(_) if received.is_empty() => (Vec::from_iter(sent), &sent[rank as usize..][..1]),
        Flow::Alltoall if sent.is_empty() => (Vec::from_iter(received), received),
        Flow::Neighbors => {
            (sent.iter().cycle().take(call.comm().require_topology()?.destinations.len()).collect(), received)
        }
        _ => (Vec::from_iter(sent), received),
    };
    let sign = |block: &Buffer| match block.digest() {
        Some(digest) => {
            Signature { len: block.len(), digest, rank, element: element_of(block).map_or(u32::MAX, |it| it as u32) }
        }
        None => Signature::zeroed(),
    };
    let ours = call.scratch_of(&Vec::from_iter(outgoing.into_iter().map(sign)))?;
    let theirs = call.scratch_of(&vec![Signature::zeroed(); incoming.len()])?;
    let [send, recv] = [&ours, &theirs].map(|all| match all.len() / SIZE {
        0 => Blocks::NONE,
        count => Blocks::equal(all.clone(), count as u32),
    });
    match flow {
        Flow::Alike => call.exchange(&ours, (rank + 1) % size, &theirs, (rank + size - 1) % size).await,
        Flow::Gather(root) => Gather { send: Some(ours), recv, root, varies: false }.run(call).await,
        Flow::Scatter(root) => Scatter { send, recv: Some(theirs.clone()), root, varies: false }.run(call).await,
        Flow::Allgather => Allgather { send: Some(ours), recv }.run(call).await,
        Flow::Alltoall => Alltoall { send: Some(send), recv }.run(call).await,
        Flow::Neighbors => NeighborAlltoall { send, recv }.run(call).await,
    }?;
    // The call itself finds lengths that differ.
    for (theirs, block) in values::<Signature>(&theirs).into_iter().zip(incoming) {
        if theirs.len > 0 && theirs.len == block.len() && block.digest().is_some_and(|digest| digest != theirs.digest) {
            let name = |element: Option<Basic>| element.map_or("mixed elements", Basic::name);
            let (given, expected) = (name(Basic::ALL.get(theirs.element as usize).copied()), name(element_of(block)));
            fail!(
                Type,
                "on {}, rank {} gives {given}, where rank {rank} has {expected}",
                call.comm().label(),
                theirs.rank
            );
        }
    }
    Ok(())
}
