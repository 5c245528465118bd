//! Each rank receives the short blocks of the ranks below it as one bundle, and deals them to its children. The tree goes
//! through the levels, and is binomial between hosts. Long blocks follow, through their hosts' leaders.
//!
//! Cost: a latency for each level and ⌈log hosts⌉ more. A short block moves as often, and a long one once or twice.

use crate::coll::bundle::{self, Route};
use crate::coll::parcel::{self, Parcels};
use crate::coll::relay::{self, Relay};
use crate::coll::{Call, InFlight, Team};
use crate::{Buffer, Result};

/// Deals through `teams` from rank `root` of the communicator, which has the `blocks` of the other ranks in order of rank.
pub async fn run(
    call: &Call,
    teams: &[Team<'_>],
    blocks: impl Iterator<Item = (u32, Buffer)>,
    mine: &Buffer,
    root: u32,
) -> Result<()> {
    let (route, me, mut below, mut long) = (Route::new(teams, root), call.comm().rank(), Vec::new(), Vec::new());
    if let Some(parent) = route.parent {
        parcel::receive(call, parent, &mut below).await?;
    } else {
        for (rank, block) in blocks.filter(|&(rank, _)| rank != root) {
            bundle::push(&mut below, rank, &block);
            long.extend(bundle::is_long(&block).then_some((rank, block)));
        }
    }
    let (mut bundles, mut parcels) = (vec![Vec::new(); route.children.len()], Parcels::default());
    for entry in bundle::entries(&below) {
        route.child_towards(entry.rank).inspect(|&child| bundles[child].extend(entry.bytes));
    }
    route.children.iter().zip(bundles).try_for_each(|(&child, bundle)| parcels.send(call, &bundle, child))?;

    let (mut messages, mut relay) = (InFlight::default(), Relay::new(call));
    for (rank, block) in long {
        let to = relay::leader_between(call, rank, root).unwrap_or(rank);
        for piece in relay::pieces(call, &block, rank, root) {
            messages.add(call.send(&piece, to)).await?;
        }
    }
    for entry in bundle::entries(&below).filter(|entry| entry.rank == me || entry.data.is_none()) {
        let leader = relay::leader_between(call, entry.rank, root);
        if entry.rank != me {
            if leader == Some(me) {
                relay.pass(entry.len, root, entry.rank).await?;
            }
            continue;
        }
        call.comm().check_block(entry.len, mine, root)?;
        match entry.data {
            Some(data) => mine.write(0, data),
            None => {
                for piece in relay::pieces(call, &mine.slice(0, entry.len), me, root) {
                    messages.add(call.recv(&piece, leader.unwrap_or(root))).await?;
                }
            }
        }
    }
    parcels.finish().await?;
    messages.finish().await?;
    relay.finish().await
}
