//! Short blocks travel between each pair of hosts as one message. On each host, the ranks share out the other hosts among
//! themselves. A rank hands each of its blocks to the neighbour that deals with the block's host, that one swaps with
//! its counterpart there, and the counterpart hands the blocks out. On a single host, parts of it stand for hosts.
//!
//! Cost: 3 latencies and hosts x hosts messages on the network; each byte moves three times.
//!
//! A message is a row of blocks in an order that both ends know. Each starts with its length in one byte, and an empty
//! one stands for a block that is too long.

use crate::coll::hierarchy::{Hierarchy, MOST_MEMBERS};
use crate::coll::parcel::{self, Parcels};
use crate::coll::{Blocks, Call, append};
use crate::sequence::Sequence;
use crate::{Result, fail};

pub const LONGEST: usize = u8::MAX as usize;

/// Takes the first `count` blocks off `row`, with their lengths.
fn split_off<'a>(row: &mut &'a [u8], count: u32) -> Result<&'a [u8]> {
    let end = (0..count).try_fold(0, |at, _| Some(at + 1 + usize::from(*row.get(at)?)));
    let Some(blocks) = end.and_then(|end| row.split_off(..end)) else {
        fail!(Other, "another rank is in another kind of collective call");
    };
    Ok(blocks)
}

/// Moves the blocks of up to [`LONGEST`] bytes but for this rank's own, and says from which ranks one has come.
pub async fn run(call: &Call, hierarchy: &Hierarchy, send: &Blocks, recv: &Blocks) -> Result<Vec<bool>> {
    let parts;
    let (me, size) = (call.comm().rank(), call.comm().size());
    let (hosts, own) = if hierarchy.hosts.len() > 1 {
        (&hierarchy.hosts, hierarchy.own_host as usize)
    } else {
        let part = |first: u32| Sequence::consecutive(first, MOST_MEMBERS.min(size - first));
        parts = Vec::from_iter((0..size).step_by(MOST_MEMBERS as usize).map(part));
        (&parts, (me / MOST_MEMBERS) as usize)
    };
    let (neighbours, mut parcels) = (&hosts[own], Parcels::default());
    let position = neighbours.position_of(me).expect("a rank is on its own host") as usize;
    // The neighbour at a position deals with these hosts. Where there are few hosts, only the first few deal with any.
    let hosts_of = |position: usize| hosts.iter().skip(position).step_by(neighbours.len() as usize);
    let dealers = || neighbours.iter().take(hosts.len()).enumerate();
    let counterpart = |host: &Sequence| host.get(own as u32 % host.len());

    for (position, dealer) in dealers() {
        let mut row = Vec::new();
        for to in hosts_of(position).flat_map(Sequence::iter) {
            let block = Some(send.block(to)).filter(|block| block.len() <= LONGEST && to != me);
            row.push(block.as_ref().map_or(0, |block| block.len() as u8));
            block.inspect(|block| append(&mut row, block));
        }
        parcels.send(call, &row, dealer)?;
    }
    if position < hosts.len() {
        let (mut outgoing, mut row) = (vec![Vec::new(); hosts_of(position).count()], Vec::new());
        for from in neighbours.iter() {
            let mut row = receive(call, from, &mut row).await?;
            for (message, host) in outgoing.iter_mut().zip(hosts_of(position)) {
                message.extend(split_off(&mut row, host.len())?);
            }
        }
        for (message, host) in outgoing.into_iter().zip(hosts_of(position)) {
            parcels.send(call, &message, counterpart(host))?;
        }
        let mut incoming = vec![Vec::new(); neighbours.len() as usize];
        for host in hosts_of(position) {
            let mut message = receive(call, counterpart(host), &mut row).await?;
            for _ in 0..host.len() {
                incoming.iter_mut().try_for_each(|row| split_off(&mut message, 1).map(|block| row.extend(block)))?;
            }
        }
        incoming.into_iter().zip(neighbours.iter()).try_for_each(|(row, to)| parcels.send(call, &row, to))?;
    }
    let (mut have_come, mut row) = (vec![false; size as usize], Vec::new());
    for (position, dealer) in dealers() {
        let mut row = receive(call, dealer, &mut row).await?;
        for from in hosts_of(position).flat_map(Sequence::iter) {
            let block = &split_off(&mut row, 1)?[1..];
            if !block.is_empty() {
                call.comm().check_block(block.len(), &recv.block(from), from)?;
                recv.block(from).write(0, block);
                have_come[from as usize] = true;
            }
        }
    }
    parcels.finish().await.map(|()| have_come)
}

/// The next parcel from rank `from`, in `room`.
async fn receive<'a>(call: &Call, from: u32, room: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    room.clear();
    parcel::receive(call, from, room).await.map(|()| room.as_slice())
}
