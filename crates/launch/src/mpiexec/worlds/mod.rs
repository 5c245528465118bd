//! The worlds of a job, the first and those that are spawned: what each report from a host means for them.
//!
//! This touches no descriptor. What is to be done comes out as [`Action`]s.

mod picture;

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tutti_boot::NodeMap;
use tutti_boot::picture::Party;
use tutti_boot::spawn::Request;
use tutti_boot::stack::{Occasion, Stack};
use tutti_boot::watch::{Clues, Notice, Signal};
use tutti_boot::wire::{Message, escape};

use crate::cause::Cause;
use crate::hosts::list::{self, Entry};
use crate::hosts::{HERE, Host, Hosts};
use crate::inquiry::Stacks;
use crate::message::{Id, Launch, Order, Share};
use crate::options::Tolerance;
use crate::placement::{Bind, Placement};
use crate::pmi::connections::Connections;
use crate::pmi::deadlock::{Detector, Verdict};
use crate::pmi::{Facts, Names, Response, Server, Stage};
use crate::ranks::program::Recipe;

/// The most ranks in a world.
const SIZE_MAX: u64 = 1 << 24;
/// How much of the reason for a failed spawn the parent is told. Escaped, it still fits a line.
const REASON_BYTES: usize = 1000;
/// When a rank fails just after it has disconnected, the others of its world have this long to say that they have too.
const PARTING: Duration = Duration::from_secs(1);

pub enum Action {
    Send(Order),
    /// End the job.
    Fail(Cause),
    /// Set the job's status, but let it run on.
    Note(Cause),
    /// Print a line.
    Say(String),
}

/// One program of a new world.
pub struct Part {
    pub recipe: Recipe,
    pub ranks: u32,
    /// Where it runs, if not on the job's hosts.
    pub hosts: Vec<Entry>,
}

struct World {
    server: Server,
    recipes: Vec<Recipe>,
    /// The ranks that want to hear of deaths.
    listeners: BTreeSet<u32>,
    /// The ranks that have nothing of MPI's open, and so may exit without `MPI_Finalize`.
    idle: BTreeSet<u32>,
    /// Whether its ranks have been killed for a failure that the job outlives.
    is_killed: bool,
    /// Whether any rank has ended after `MPI_Finalize`.
    has_finished: bool,
    /// The host of each rank that has not ended.
    running: BTreeMap<u32, Host>,
    /// How many hosts have yet to say that their ranks have started.
    starting: usize,
    /// Who waits to hear that.
    parent: Option<Id>,
}

/// A process that runs fine-grain ranks.
struct Carrier {
    ranks: Range<u32>,
    /// What they did at its latest stall, and what has been heard for the next.
    parties: Vec<Party>,
    coming: Vec<Party>,
}

pub struct Worlds {
    hosts: Hosts,
    universe_size: Option<u32>,
    names: Names,
    living: BTreeMap<u32, World>,
    born: u32,
    tolerance: Option<Tolerance>,
    detector: Detector,
    carriers: BTreeMap<Id, Carrier>,
    /// The latest that each rank has sent, and its host. That of a crash or an abort outlasts its rank.
    stacks: BTreeMap<Id, (Stack, Host)>,
    /// Those of the ranks that are stalled.
    clues: BTreeMap<Id, Clues>,
    /// By world, the bytes of its profile.
    pub profiles: BTreeMap<u32, Vec<u8>>,
    connections: Connections,
    /// By world, the first failure of a rank that had disconnected, and when to decide what falls with it.
    failures: BTreeMap<u32, (Cause, Option<Instant>)>,
    /// Whether the job is ending, and so starts no more.
    pub closed: bool,
    /// What is to be done, for the caller to take.
    pub actions: Vec<Action>,
}

impl Worlds {
    pub fn new(hosts: Hosts, universe_size: Option<u32>, tolerance: Option<Tolerance>) -> Self {
        let (names, living, actions) = (Names::new(), BTreeMap::new(), Vec::new());
        Self {
            hosts,
            universe_size,
            names,
            living,
            born: 0,
            tolerance,
            detector: Detector::default(),
            carriers: BTreeMap::new(),
            stacks: BTreeMap::new(),
            clues: BTreeMap::new(),
            profiles: BTreeMap::new(),
            connections: Connections::default(),
            failures: BTreeMap::new(),
            closed: false,
            actions,
        }
    }

    /// Whether every rank has ended.
    pub fn is_empty(&self) -> bool {
        self.living.is_empty()
    }

    /// How many have not.
    pub fn running(&self) -> usize {
        self.living.values().map(|state| state.running.len()).sum()
    }

    /// Where a rank is, until it ends.
    pub fn host_of(&self, id: Id) -> Option<Host> {
        self.living.get(&id.world)?.running.get(&id.rank).copied()
    }

    /// How far a rank has come, until its world ends.
    pub fn stage(&self, id: Id) -> Option<Stage> {
        Some(self.living.get(&id.world)?.server.stage(id.rank))
    }

    /// Places a new world's ranks, and gives what starts them. They would be unbound, and have no input.
    pub fn create(&mut self, parts: Vec<Part>, parent: Option<Id>) -> Result<(Launch, Vec<Share>)> {
        let size: u64 = parts.iter().map(|part| u64::from(part.ranks)).sum();
        ensure!((1..=SIZE_MAX).contains(&size), "a job has from 1 to {SIZE_MAX} ranks, not {size}");
        let places: Vec<Host> = parts.iter().flat_map(|part| self.hosts.place(part.ranks, &part.hosts)).collect();
        let appnums = (0..).zip(&parts).flat_map(|(app, part)| iter::repeat_n(app, part.ranks as usize));
        let mut ranks_on = BTreeMap::<Host, Vec<_>>::new();
        for (rank, &host) in (0..).zip(appnums.clone()).zip(&places) {
            ranks_on.entry(host).or_default().push(rank);
        }
        let share = |(host, ranks)| Share { host, name: self.hosts.name(host).to_owned(), ranks, bind: None };
        let shares: Vec<_> = ranks_on.into_iter().map(share).collect();

        let (world, mapping) = (self.born, NodeMap::from_labels(&places).to_mapping());
        let needs = parts.iter().map(|part| part.recipe.flag_for_library()).collect();
        let facts = Facts {
            world,
            mapping: mapping.clone(),
            one_machine: self.hosts.is_one_machine(),
            universe_size: self.universe_size,
            needs,
        };
        let server = Server::new(facts, appnums);
        let recipes: Vec<_> = parts.into_iter().map(|part| part.recipe).collect();
        let running = (0..).zip(places).collect();
        self.living.insert(
            world,
            World {
                server,
                listeners: BTreeSet::new(),
                idle: BTreeSet::new(),
                is_killed: false,
                has_finished: false,
                recipes: recipes.clone(),
                running,
                starting: shares.len(),
                parent,
            },
        );
        parent.inspect(|_| self.connections.on_spawned(world, size as usize));
        self.born += 1;
        let (placement, has_pretend_hosts) =
            (Placement { bind: Some(Bind::None), ..Placement::default() }, self.hosts.pretend);
        Ok((
            Launch {
                world,
                size: size as u32,
                mapping,
                recipes,
                placement,
                reports_bindings: false,
                reader: None,
                debugs_reader: false,
                has_pretend_hosts,
            },
            shares,
        ))
    }

    pub fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    /// A host has started its ranks of `world`. Returns whether it was the last.
    pub fn on_started(&mut self, world: u32) -> bool {
        let Some(state) = self.living.get_mut(&world) else { return false };
        state.starting -= 1;
        let is_last = state.starting == 0;
        if let Some(parent) = state.parent.take_if(|_| is_last) {
            self.reply(parent, &Message::new("spawn_result").with("rc", 0));
        }
        is_last
    }

    /// Gives up a world that could not be started whole. That is the job's end only if no parent can be told.
    pub fn on_not_started(&mut self, world: u32, host: Host, reason: String, status: u8) {
        let Some(state) = self.living.remove(&world) else { return };
        self.actions.push(Action::Send(Order::Cancel { world }));
        let reason = if host == HERE { reason } else { format!("on host {}: {reason}", self.hosts.name(host)) };
        match state.parent {
            Some(parent) => self.refuse_spawn(parent, &reason),
            None => self.actions.push(Action::Fail(Cause::NotStarted { reason, status })),
        }
    }

    /// Forgets the ranks on hosts that are out of reach, and says whether any had been running.
    /// It gives nothing if the job goes on without them.
    pub fn on_lost(&mut self, hosts: &BTreeSet<Host>, reason: &str) -> Option<bool> {
        let lost = self.living.iter().flat_map(|(&world, state)| {
            state.running.iter().filter(|(_, host)| hosts.contains(host)).map(move |(&rank, _)| Id { world, rank })
        });
        let lost: Vec<_> = lost.collect();
        if !lost.is_empty() && self.can_outlive(&lost) {
            self.outlive(&lost, Cause::HostLost(reason.into()));
            lost.into_iter().for_each(|id| self.forget(id));
            return None;
        }
        let (mut unborn, mut harmed) = (Vec::new(), false);
        self.living.retain(|&world, state| {
            if state.running.extract_if(.., |_, host| hosts.contains(host)).count() == 0 {
                return true;
            }
            unborn.extend(state.parent.map(|_| world));
            harmed |= state.parent.is_none();
            state.parent.is_some() || !state.running.is_empty()
        });
        unborn.into_iter().for_each(|world| self.on_not_started(world, HERE, reason.to_owned(), 1));
        Some(harmed)
    }

    pub fn on_request(&mut self, id: Id, line: &[u8]) {
        let Some(state) = self.living.get_mut(&id.world) else { return };
        let response = state.server.handle(id.rank, line, &mut self.names);
        let fenced = Some(state.server.take_fenced()).filter(|entries| !entries.is_empty());
        self.actions.extend(fenced.map(|entries| Action::Send(Order::Store { world: id.world, entries })));
        match response {
            Response::Wait => {}
            Response::Reply(reply) => self.reply(id, &reply),
            Response::ReplyToAll(reply) => {
                self.actions.push(Action::Send(Order::ReplyToAll { world: id.world, line: reply.to_line() }));
            }
            Response::ReplyToSome(ranks, reply) => {
                ranks.into_iter().for_each(|rank| self.reply(Id { rank, ..id }, &reply))
            }
            Response::Spawn(request) => {
                self.spawn(id, request).unwrap_or_else(|error| self.refuse_spawn(id, &format!("{error:#}")));
            }
            Response::Stack(stack) => self.stacks.extend(state.running.get(&id.rank).map(|&host| (id, (stack, host)))),
            Response::Signal(Signal::Stalled(stall)) => {
                self.carriers.entry(id).and_modify(|carrier| carrier.parties = std::mem::take(&mut carrier.coming));
                self.detector.on_stalled(id, stall);
            }
            Response::Signal(Signal::Carrying(ranks)) => {
                self.carriers.insert(id, Carrier { ranks, parties: Vec::new(), coming: Vec::new() });
            }
            Response::Signal(Signal::Party(party)) => {
                self.carriers.entry(id).and_modify(|carrier| carrier.coming.push(party));
            }
            Response::Signal(Signal::Clues(clues)) => _ = self.clues.insert(id, clues),
            Response::Signal(Signal::Profile(bytes)) => self.profiles.entry(id.world).or_default().extend(bytes),
            Response::Signal(Signal::Moving) => self.on_moving(id),
            Response::Signal(Signal::Listening) => _ = state.listeners.insert(id.rank),
            Response::Signal(Signal::Idle(true)) => _ = state.idle.insert(id.rank),
            Response::Signal(Signal::Idle(false)) => _ = state.idle.remove(&id.rank),
            Response::Signal(Signal::Connection { job, other, is_open }) => {
                self.connections.on_signal(id, job, other, is_open);
            }
            Response::End(cause) => self.fail(id, cause),
        }
        self.check_barrier(id.world);
    }

    pub fn on_ended(&mut self, id: Id, signal: Option<i32>, status: u8) {
        let Some(stage) = self.stage(id) else { return };
        let state = &self.living[&id.world];
        let cause = match (signal, status, stage) {
            _ if state.is_killed => None,
            (Some(signal), ..) => Some(Cause::Killed { id, signal }),
            (_, 1.., _) => Some(Cause::Exited { id, status }),
            // Its parent waits for it.
            (.., Stage::Silent) if id.world > 0 => Some(Cause::Missed { id }),
            (.., Stage::Silent | Stage::Finalized) => None,
            _ => (!state.idle.contains(&id.rank)).then_some(Cause::SkippedFinalize { id }),
        };
        match cause {
            // Nobody waits for a rank that has finalized, so the others may finish their work.
            Some(cause) if stage == Stage::Finalized => self.actions.push(Action::Note(cause)),
            Some(cause) if self.can_outlive(&[id]) => self.outlive(&[id], cause),
            cause => cause.into_iter().for_each(|cause| self.fail(id, cause)),
        }
        self.forget(id);
    }

    /// Ends the job for a rank's failure, unless that may be the matter of some spawned worlds alone.
    fn fail(&mut self, id: Id, cause: Cause) {
        if self.closed || !self.connections.has_parted(id) {
            self.actions.push(Action::Fail(cause));
        } else if !self.living[&id.world].is_killed {
            self.failures.entry(id.world).or_insert((cause, None));
        }
    }

    /// Acts on the failures that are due, and says when the next is.
    fn review_failures(&mut self, now: Instant) -> Option<Instant> {
        let is_due = |_: &u32, (_, due): &mut (Cause, Option<Instant>)| {
            *due.get_or_insert(now + PARTING) <= now || self.living.is_empty()
        };
        for (world, (cause, _)) in Vec::from_iter(self.failures.extract_if(.., is_due)) {
            let Some(circle) = self.connections.circle_of(world) else {
                self.actions.push(Action::Fail(cause));
                continue;
            };
            self.actions.push(Action::Say(format!("{cause}; the jobs that it had disconnected from go on")));
            self.actions.push(Action::Note(Cause::Outlived(cause.status())));
            for world in circle {
                self.living.entry(world).and_modify(|state| state.is_killed = true);
                self.actions.push(Action::Send(Order::Kill { world }));
            }
        }
        self.failures.values().filter_map(|(_, due)| *due).min()
    }

    /// Other worlds would not hear of it, and the last death is the job's.
    fn can_outlive(&self, dead: &[Id]) -> bool {
        let is_listening = |state: &World| dead.iter().all(|id| state.listeners.contains(&id.rank));
        let has_survivors = |state: &World| state.running.len() > dead.len() || state.has_finished;
        let only = self.living.values().next().filter(|_| self.living.len() == 1 && !self.closed);
        self.tolerance.is_some() && only.is_some_and(|state| is_listening(state) && has_survivors(state))
    }

    fn outlive(&mut self, dead: &[Id], cause: Cause) {
        for id in dead {
            for rank in self.living[&id.world].listeners.clone() {
                self.reply(Id { rank, ..*id }, &Notice::Dead(id.rank).to_message());
            }
        }
        // Programs written for MPICH leave by `exit`, and expect no word of it.
        if self.tolerance == Some(Tolerance::Forgiving) || !matches!(cause, Cause::Exited { .. }) {
            self.actions.push(Action::Say(format!("{cause}; the job goes on")));
        }
        self.actions.extend(
            (self.tolerance == Some(Tolerance::Remembering)).then(|| Action::Note(Cause::Outlived(cause.status()))),
        );
    }

    /// Whether any rank has shown itself to be an MPI program.
    pub fn has_spoken(&self) -> bool {
        self.living.values().any(|state| (0..state.server.size()).any(|rank| state.server.stage(rank) != Stage::Silent))
    }

    /// Looks for a deadlock and sees to failures. Says when that is next due.
    pub fn review(&mut self, now: Instant) -> Option<Instant> {
        if let Some(due) = self.review_failures(now) {
            // The ranks that wait for the one that failed are not deadlocked.
            return Some(due);
        }
        match self.detector.review(if self.closed { 0 } else { self.running() }, now) {
            Some(Verdict::Sweep(number)) => {
                let ids = Vec::from_iter(self.detector.stalls.keys().copied());
                ids.into_iter().for_each(|id| self.reply(id, &Notice::Sweep(number).to_message()));
            }
            Some(Verdict::Deadlock) => self.actions.push(Action::Fail(Cause::Deadlock(self.picture(&Stacks::new())))),
            Some(Verdict::Warning { is_certain }) => {
                let news = if is_certain { "deadlock" } else { "possible deadlock: nothing has moved for a minute" };
                self.actions.push(Action::Say(format!("warning: {news}{}", self.picture(&Stacks::new()))));
            }
            None => {}
        }
        self.detector.next_due()
    }

    /// Stops waiting for a rank.
    pub fn forget(&mut self, id: Id) {
        self.on_moving(id);
        let Some(state) = self.living.get_mut(&id.world) else { return };
        state.has_finished |= state.server.stage(id.rank) == Stage::Finalized;
        state.running.remove(&id.rank);
        state.server.leave(id.rank);
        if state.running.is_empty() {
            self.living.remove(&id.world);
            if !self.failures.contains_key(&id.world) {
                self.connections.forget(id.world);
            }
        }
        self.check_barrier(id.world);
    }

    fn on_moving(&mut self, id: Id) {
        self.detector.on_moving(id);
        self.clues.remove(&id);
        self.stacks.extract_if(id..=id, |_, (stack, _)| stack.occasion == Occasion::Stall).for_each(drop);
    }

    fn check_barrier(&mut self, world: u32) {
        let missed = self.living.get(&world).and_then(|state| state.server.missed());
        self.actions.extend(missed.map(|rank| Action::Fail(Cause::Missed { id: Id { world, rank } })));
    }

    /// Children have their parent's variables. They are not bound, since the CPUs have been dealt out already.
    fn spawn(&mut self, parent: Id, request: Request) -> Result<()> {
        ensure!(!self.closed, "the job is ending");
        let state = &self.living[&parent.world];
        let model = &state.recipes[state.server.appnum(parent.rank) as usize];
        let parts = request.commands.into_iter().map(|command| {
            let hosts = command.host.as_deref().map(list::from_flag).transpose()?.unwrap_or_default();
            hosts.iter().try_for_each(|host| self.hosts.check_addition(&host.name))?;
            Ok(Part { ranks: command.count, hosts, recipe: model.for_child(command) })
        });
        let (world, parts) = (self.born, parts.collect::<Result<_>>()?);
        let (launch, shares) = self.create(parts, Some(parent))?;
        self.living.entry(world).and_modify(|state| state.server.preput(request.preput));
        self.actions.push(Action::Send(Order::Start(launch.into(), shares)));
        Ok(())
    }

    fn refuse_spawn(&mut self, parent: Id, reason: &str) {
        let reason = escape(&reason.as_bytes()[..reason.floor_char_boundary(REASON_BYTES)]);
        self.reply(parent, &Message::new("spawn_result").with("rc", 1).with("msg", reason));
    }

    fn reply(&mut self, id: Id, reply: &Message) {
        self.actions
            .extend(self.host_of(id).map(|host| Action::Send(Order::Reply { host, id, line: reply.to_line() })));
    }
}
