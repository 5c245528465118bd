//! Open MPI's rank files, with lines such as `rank 0=node1 slot=1:0-3`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::cpus::pick;
use super::topology::Cpus;
use super::words::numbers;
use crate::hosts::list::{Entry, checked_name};
use crate::textfile;

/// The CPUs of one rank, by their places in the topology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Piece {
    /// With none, the CPUs count through the whole host.
    sockets: Option<Vec<usize>>,
    /// With none, all.
    cpus: Option<Vec<usize>>,
}

impl Slot {
    /// Reads `0-3`, `1:0,2`, `1:*`, or several such with `;` between.
    fn parse(text: &str) -> Result<Self> {
        let piece = |piece: &str| {
            let (sockets, cpus) = piece.split_once(':').map_or((None, piece), |(sockets, cpus)| (Some(sockets), cpus));
            let cpus = Some(cpus).filter(|&cpus| cpus != "*").map(numbers).transpose()?;
            Ok(Piece { sockets: sockets.map(numbers).transpose()?, cpus })
        };
        text.split(';').map(piece).collect::<Result<_>>().map(Self)
    }

    pub fn cpus(&self, cpus: &[Cpus], sockets: &[Cpus]) -> Result<Cpus> {
        let mut all = Cpus::new();
        for piece in &self.0 {
            let areas = match &piece.sockets {
                Some(numbers) => {
                    numbers.iter().map(|&number| pick(sockets, &[number]).context("the rank file's socket")).collect()
                }
                None => Ok(vec![cpus.concat()]),
            };
            for area in areas? {
                let inside = Vec::from_iter(cpus.iter().filter(|cpu| area.contains(&cpu[0])).cloned());
                all.extend(
                    piece
                        .cpus
                        .as_ref()
                        .map_or(Ok(area), |numbers| pick(&inside, numbers).context("the rank file's CPU"))?,
                );
            }
        }
        Ok(all)
    }
}

/// The host and the slot of each rank from 0 on. A host `+nK` is number K of the job's `hosts`.
pub fn parse(text: &str, hosts: &[Entry]) -> Result<Vec<(Entry, Slot)>> {
    let mut names = Vec::from_iter(hosts.iter().map(|host| &host.name));
    names.dedup();
    let mut ranks = BTreeMap::new();
    textfile::records(text, |line| {
        let (assignment, slot) = match Vec::from_iter(line.split_whitespace())[..] {
            ["rank", assignment, slot] => {
                (assignment.split_once('='), slot.strip_prefix("slot=").or(slot.strip_prefix("slots=")))
            }
            _ => (None, None),
        };
        let Some(((rank, host), slot)) = assignment.zip(slot) else { bail!("it is not 'rank N=HOST slot=CPUS'") };
        let rank: usize = rank.parse().ok().with_context(|| format!("'{rank}' is not a rank"))?;
        let name = match host.strip_prefix("+n") {
            Some(index) => {
                let name = index.parse().ok().and_then(|index: usize| names.get(index));
                name.with_context(|| format!("'{host}' is not one of the job's {} hosts", names.len()))?.to_string()
            }
            None => checked_name(host)?,
        };
        let earlier = ranks.insert(rank, (Entry::new(name, 1), Slot::parse(slot)?));
        ensure!(earlier.is_none(), "rank {rank} has been placed already");
        Ok(())
    })?;
    let missing = (0..=ranks.len()).find(|rank| !ranks.contains_key(rank)).unwrap_or(0);
    ensure!(missing == ranks.len() && missing > 0, "it has no line for rank {missing}");
    Ok(ranks.into_values().collect())
}
