//! The placement of one host's share of a world.

use anyhow::{Context, Result};
use rustix::thread::CpuSet;
use tutti_core::MachineSetting;

use crate::message::{Id, Launch, Share};
use crate::placement::cpus::Demand;
use crate::placement::topology::{Cpus, Topology};
use crate::placement::{Bind, Placement};

pub struct Binding {
    /// If it describes a pretend machine, the ranks only act as if they were bound.
    setting: MachineSetting,
    topology: Topology,
    /// For each rank of the share, unless they run free.
    places: Option<Vec<Cpus>>,
}

impl Binding {
    pub fn new(launch: &Launch, share: &Share) -> Result<Self> {
        let setting = launch.recipes[share.ranks[0].1 as usize].machine();
        let mut placement =
            Placement { bind: share.bind.clone().or(launch.placement.bind.clone()), ..launch.placement.clone() };
        // Each pretend host would deal out the same CPUs, so their ranks are bound only when the user asks.
        if launch.has_pretend_hosts && setting.shape.is_none() && !placement.asks_for_cpus() {
            placement.bind = Some(Bind::None);
        }
        let by_recipe = Vec::from_iter(launch.recipes.iter().map(|recipe| Demand::of(&recipe.variables)));
        let demands = Vec::from_iter(share.ranks.iter().map(|&(_, recipe)| by_recipe[recipe as usize]));
        let topology = Topology::new(setting.whole());
        let mut places = placement.places(&topology, &demands).context("cannot bind")?;
        if setting.shape.is_some() && (places.is_none() || !placement.asks_for_cpus()) {
            // Unasked, the ranks of a pretend machine take what its description gives them.
            let free = || topology.all().clone();
            let cpus = |member| {
                if placement.asks_for_cpus() { free() } else { setting.seen_by(member, demands.len()).allowed() }
            };
            places =
                places.filter(|_| setting.binding.is_none()).or_else(|| Some((0..demands.len()).map(cpus).collect()));
        }
        Ok(Self { setting, topology, places })
    }

    /// Those on which each rank may run.
    pub fn cpus(&self, share: &Share) -> Vec<Vec<usize>> {
        let of = |local| self.places.as_ref().map_or(self.topology.all(), |places: &Vec<Cpus>| &places[local]);
        (0..share.ranks.len()).map(|local| of(local).to_vec()).collect()
    }

    /// What to give the kernel for rank number `local` of the share.
    pub fn mask(&self, local: usize) -> Option<CpuSet> {
        let (cpus, mut mask) = (&self.places.as_ref().filter(|_| self.setting.shape.is_none())?[local], CpuSet::new());
        cpus.iter().for_each(|&cpu| mask.set(cpu));
        Some(mask)
    }

    /// On a pretend machine, its description with that rank's CPUs. Those are one run, from its first to its last.
    pub fn pretence(&self, local: usize) -> Option<MachineSetting> {
        let cpus = &self.places.as_ref().filter(|_| self.setting.shape.is_some())?[local];
        let binding = tutti_core::Binding::Run(*cpus.iter().min()?, *cpus.iter().max()?);
        Some(MachineSetting { binding: Some(binding), ..self.setting })
    }

    /// A line for each rank.
    pub fn describe(&self, launch: &Launch, share: &Share) -> Vec<String> {
        let pictures = self
            .places
            .as_ref()
            .map_or(vec!["not bound".into(); share.ranks.len()], |places| self.topology.draw(places));
        let line = |(&(rank, _), picture)| format!("{} on {}: {picture}", Id { world: launch.world, rank }, share.name);
        share.ranks.iter().zip(pictures).map(line).collect()
    }
}
