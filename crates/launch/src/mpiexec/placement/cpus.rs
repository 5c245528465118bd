//! Which CPUs each of a host's ranks gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, ensure};

use super::topology::{Cpus, Topology, Unit, ranges};
use super::{Bind, Map, Placement, Ranking, Units};

/// What a rank's environment says of its threads.
#[derive(Clone, Copy)]
pub struct Demand {
    threads: Option<usize>,
    /// Whether OpenMP pins them. It counts from the rank's first CPU, so free ranks would all pin to the same ones.
    is_pinned: bool,
}

impl Demand {
    pub fn of(variables: &BTreeMap<OsString, OsString>) -> Self {
        let get = |name: &str| Some(variables.get(OsStr::new(name))?.to_str()?.trim()).filter(|text| !text.is_empty());
        // A list is for nested regions, each of whose threads has that many more.
        let product =
            |list: &str| list.split(',').try_fold(1_usize, |all, level| all.checked_mul(level.trim().parse().ok()?));
        let is_pinned =
            get("OMP_PROC_BIND").map_or(get("OMP_PLACES").is_some(), |how| !how.eq_ignore_ascii_case("false"));
        Self { threads: get("OMP_NUM_THREADS").and_then(product).filter(|&threads| threads > 0), is_pinned }
    }
}

impl Placement {
    /// The CPUs of each rank of a host, in order of rank; nothing if they run free.
    pub fn places(&self, topology: &Topology, demands: &[Demand]) -> Result<Option<Vec<Cpus>>> {
        let (ranks, chosen) = (demands.len(), self.chosen(topology)?);
        let confined = || chosen.as_ref().map(|chosen| vec![chosen.all().clone(); ranks]);
        let topology = chosen.as_ref().unwrap_or(topology);
        let in_turn = |sets: Vec<Cpus>| Some(sets.into_iter().cycle().take(ranks).collect());
        Ok(match (&self.bind, self.cpus_per_rank, self.mapped()) {
            (Some(Bind::None), ..) => confined(),
            (Some(Bind::Slots(slots)), ..) => {
                let (cpus, sockets) = (topology.parts(self.cpu())?, topology.parts(Unit::Socket)?);
                Some(slots.iter().map(|slot| slot.cpus(&cpus, &sockets)).collect::<Result<_>>()?)
            }
            (Some(bind @ (Bind::Listed(sets) | Bind::User(sets))), ..) => {
                let stranger = sets.iter().take(ranks).flatten().find(|cpu| !topology.all().contains(cpu));
                ensure!(stranger.is_none(), "CPU {} is not among {}", stranger.unwrap_or(&0), ranges(topology.all()));
                let free = if let Bind::User(_) = bind { ranks.saturating_sub(sets.len()) } else { 0 };
                in_turn([sets.clone(), vec![topology.all().clone(); free]].concat())
            }
            (Some(Bind::RoundRobin), ..) => {
                let mut threads = topology.parts(Unit::Thread)?;
                threads.sort();
                in_turn(threads)
            }
            (_, Some(count), _) => Some(self.deal(topology, ranks, Units { unit: self.cpu(), count })?),
            (Some(Bind::Units(units)), ..) => Some(self.deal(topology, ranks, *units)?),
            (Some(Bind::Share), ..) => shares(topology, ranks),
            (Some(Bind::Threads), ..) => {
                let threads: Option<Vec<_>> = demands.iter().map(|demand| demand.threads).collect();
                threads.and_then(|threads| runs(topology, &threads, usize::le))
            }
            // As in Open MPI, a map alone does not bind a host that has more ranks than CPUs.
            (None, None, Some(units)) if ranks <= topology.parts(self.cpu())?.len() || units.unit == Unit::Thread => {
                Some(self.deal(topology, ranks, units)?)
            }
            (None, ..) => confined().or_else(|| by_default(topology, demands)),
        })
    }

    /// The part of the machine that `cpu_set` leaves, if that is given.
    fn chosen(&self, topology: &Topology) -> Result<Option<Topology>> {
        if self.cpu_set.is_empty() {
            return Ok(None);
        }
        let mut numbers = self.cpu_set.clone();
        numbers.sort_unstable();
        numbers.dedup();
        Ok(Some(topology.within(pick(&topology.parts(self.cpu())?, &numbers)?)))
    }

    /// Maps `ranks` to the areas of a host, binds each to `bound` there, and puts them in order of rank.
    fn deal(&self, topology: &Topology, ranks: usize, bound: Units) -> Result<Vec<Cpus>> {
        let (units, count) = (topology.parts(bound.unit)?, bound.count as usize);
        let meeting =
            |area: &Cpus| Vec::from_iter(units.iter().filter(|unit| unit.iter().any(|cpu| area.contains(cpu))));
        let areas_of = |of: Units| {
            let parts = topology.parts(of.unit)?;
            anyhow::Ok(Vec::from_iter(parts.chunks(of.count as usize).map(|area| meeting(&area.concat()))))
        };
        let has_room = |areas: &[Vec<&Cpus>]| areas.iter().map(|area| area.len() / count).sum::<usize>() >= ranks;
        let unasked = match (self.fills && self.cpus_per_rank.is_none() && count == 1, self.map) {
            // Open MPI maps by the unit that it binds to. A map by slot or node fills one CPU after another.
            (true, None) => bound,
            (true, Some(_)) => self.cpu().one(),
            (false, _) => Unit::Host.one(),
        };
        let (mut areas, mut per_area) = (areas_of(self.mapped().unwrap_or(unasked))?, None);
        if let Some(Map::PerUnit(ranks, _)) = self.map {
            per_area = Some(ranks as usize);
        }
        if self.cpus_per_rank.is_some() {
            if areas.len() == 1 || areas.iter().all(|area| area.len() < count) {
                // No rank crosses a socket if all fit without that.
                let sockets = areas_of(Unit::Socket.one()).ok().filter(|sockets| has_room(sockets));
                let whole = sockets.iter().flatten().flat_map(|socket| &socket[..socket.len() / count * count]);
                areas = vec![if sockets.is_some() { whole.copied().collect() } else { units.iter().collect() }];
                per_area = None;
            }
            let (name, have) = (bound.unit.name(), units.len());
            ensure!(
                self.may_overload || has_room(&areas),
                "there is no room for {ranks} x {count} {name}s on a host with {have}; --oversubscribe lets ranks share them"
            );
        }
        let mut seats = seats(&Vec::from_iter(areas.iter().map(|area| (area.len() / count).max(1))), per_area, ranks);
        match self.ranking {
            Some(Ranking::Fill) => seats.sort_unstable(),
            None if self.fills && !self.spans => seats.sort_unstable(),
            Some(Ranking::Span) => seats.sort_unstable_by_key(|&(area, seat)| (seat, area)),
            Some(Ranking::Slot | Ranking::Node) | None => {}
        }
        let cpus = |(area, seat): (usize, usize)| {
            let units = areas[area].iter().cycle().skip(seat * count % areas[area].len());
            units.take(count.min(areas[area].len())).copied().flatten().copied().collect()
        };
        Ok(seats.into_iter().map(cpus).collect())
    }
}

/// For each of `ranks`, an area and how many came there before it. Areas take `per_area` each, or else take turns for as
/// long as they have room. When all are full, they start again.
fn seats(rooms: &[usize], per_area: Option<usize>, ranks: usize) -> Vec<(usize, usize)> {
    let lap: Vec<usize> = match per_area {
        Some(each) => (0..rooms.len()).flat_map(|area| std::iter::repeat_n(area, each)).take(ranks).collect(),
        None => {
            let round = |round| (0..rooms.len()).filter(move |&area| rooms[area] > round);
            (0..rooms.iter().copied().max().unwrap_or(0)).flat_map(round).collect()
        }
    };
    let mut taken = vec![0; rooms.len()];
    let seat = |area: usize| {
        taken[area] += 1;
        (area, taken[area] - 1)
    };
    lap.into_iter().cycle().take(ranks).map(seat).collect()
}

/// The CPUs of the `parts` with these `numbers`.
pub fn pick(parts: &[Cpus], numbers: &[usize]) -> Result<Cpus> {
    let part = |&number: &usize| {
        parts.get(number).with_context(|| format!("there is no number {number} among {}", parts.len()))
    };
    Ok(numbers.iter().map(part).collect::<Result<Vec<_>>>()?.into_iter().flatten().copied().collect())
}

/// Unasked, only a job whose threads exactly fill the host is bound. Smaller jobs started side by side would all pile onto
/// the first few CPUs, and larger ones need the kernel to balance them.
fn by_default(topology: &Topology, demands: &[Demand]) -> Option<Vec<Cpus>> {
    let threads = Vec::from_iter(demands.iter().map(|demand| demand.threads.unwrap_or(1)));
    let are_pinned = demands.len() > 1 && demands.iter().any(|demand| demand.is_pinned);
    runs(topology, &threads, usize::eq).or_else(|| shares(topology, demands.len()).filter(|_| are_pinned))
}

/// Consecutive runs of these `lengths`, of cores or else of hardware threads: the first whose number their sum `suits`.
fn runs(topology: &Topology, lengths: &[usize], suits: fn(&usize, &usize) -> bool) -> Option<Vec<Cpus>> {
    let total = lengths.iter().copied().fold(0, usize::saturating_add);
    let mut choices = [Unit::Core, Unit::Thread].into_iter().filter_map(|unit| topology.parts(unit).ok());
    let mut cpus = choices.find(|cpus| suits(&total, &cpus.len()))?.into_iter();
    Some(lengths.iter().map(|&length| cpus.by_ref().take(length).flatten().collect()).collect())
}

/// Nearly equal parts of the host, unless it has too few CPUs.
fn shares(topology: &Topology, ranks: usize) -> Option<Vec<Cpus>> {
    let mut choices = [Unit::Core, Unit::Thread].into_iter().filter_map(|unit| topology.parts(unit).ok());
    let cpus = choices.find(|cpus| cpus.len() >= ranks)?;
    Some((0..ranks).map(|rank| cpus[rank * cpus.len() / ranks..(rank + 1) * cpus.len() / ranks].concat()).collect())
}
