//! Each rank collects the short blocks of the ranks below it, and sends them to its parent as one bundle. The tree goes
//! through the levels, and is binomial between hosts. Long blocks follow, through their hosts' leaders.
//!
//! Cost: a latency for each level and ⌈log hosts⌉ more. A short block moves as often, and a long one once or twice.

use crate::coll::bundle::{self, Route};
use crate::coll::parcel::{self, Parcels};
use crate::coll::relay::{self, Relay};
use crate::coll::{Call, InFlight, Team};
use crate::{Buffer, Result};

/// Collects through `teams` on rank `root` of the communicator, which has a `slot` for each rank. Its own is left alone.
pub async fn run(
    call: &Call,
    teams: &[Team<'_>],
    mine: &Buffer,
    slot: impl Fn(u32) -> Buffer,
    root: u32,
) -> Result<()> {
    let (route, me, mut blocks) = (Route::new(teams, root), call.comm().rank(), Vec::new());
    if me != root {
        bundle::push(&mut blocks, me, mine);
    }
    for &child in route.children.iter().rev() {
        parcel::receive(call, child, &mut blocks).await?;
    }
    let mut messages = InFlight::default();
    let Some(parent) = route.parent else {
        for entry in bundle::entries(&blocks) {
            let slot = slot(entry.rank);
            call.comm().check_block(entry.len, &slot, entry.rank)?;
            if let Some(data) = entry.data {
                slot.write(0, data);
                continue;
            }
            let from = relay::leader_between(call, entry.rank, root).unwrap_or(entry.rank);
            for piece in relay::pieces(call, &slot.slice(0, entry.len), entry.rank, root) {
                messages.add(call.recv(&piece, from)).await?;
            }
        }
        return messages.finish().await;
    };
    let (mut parcels, mut relay) = (Parcels::default(), Relay::new(call));
    parcels.send(call, &blocks, parent)?;
    for entry in bundle::entries(&blocks).filter(|entry| entry.data.is_none()) {
        match relay::leader_between(call, entry.rank, root) {
            leader if entry.rank == me => {
                for piece in relay::pieces(call, mine, me, root) {
                    messages.add(call.send(&piece, leader.unwrap_or(root))).await?;
                }
            }
            leader if leader == Some(me) => relay.pass(entry.len, entry.rank, root).await?,
            _ => {}
        }
    }
    parcels.finish().await?;
    messages.finish().await?;
    relay.finish().await
}
