//! One node of the tree of hosts: the ranks on this host, and the agents below it. Orders go down and reports up.
//!
//! `mpiexec` is the root, and each agent is another site. A job on one host has no agent.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{self, WaitOptions};

use crate::events::{Event, Interest};
use crate::hosts::branch::Branch;
use crate::hosts::remote::{Kind, Remote};
use crate::hosts::step::{self, Step};
use crate::hosts::{HERE, Host};
use crate::message::{Launch, Order, Report, Share};
use crate::ranks::Ranks;
use crate::ranks::program::CannotRun;

/// How many agents a site starts for one launch. They start the rest.
const FAN_OUT: usize = 16;
/// How long agents have to clean up when the job is over.
const FAREWELL: Duration = Duration::from_secs(2);

/// Where the root is, once it has left the ranks of its own host to an agent.
const NOWHERE: Host = Host::MAX;

pub struct Site {
    host: Host,
    pub remote: Remote,
    /// The folder that `mpiexec` works in. At the root it is `None`.
    origin: Option<OsString>,
    pub ranks: Ranks,
    /// By the host that the agent is on.
    branches: BTreeMap<Host, Branch>,
    /// Only the root starts any.
    steps: Vec<Step>,
    /// While the last step is starting: the order that needs it, and those that have come since.
    held: Vec<Order>,
    /// What has happened, for the caller to take.
    pub reports: Vec<Report>,
}

impl Site {
    pub fn new(remote: Remote) -> Result<Self> {
        Ok(Self {
            host: HERE,
            remote,
            origin: None,
            ranks: Ranks::new()?,
            branches: BTreeMap::new(),
            steps: Vec::new(),
            held: Vec::new(),
            reports: Vec::new(),
        })
    }

    /// Decides whether this host's share of the first launch goes to an agent as the others do, to be in their step.
    pub fn delegates(&mut self, shares: &[Share]) -> bool {
        if self.remote.kind == Kind::Slurm
            && step::own_node().is_some()
            && shares.iter().any(|share| share.host != HERE)
        {
            self.host = NOWHERE;
        }
        self.host == NOWHERE
    }

    fn needs_step(&self, share: &Share) -> bool {
        self.remote.kind == Kind::Slurm && share.host != self.host && !self.remote.doors.contains_key(&share.name)
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Signal(libc::SIGINT | libc::SIGTERM | libc::SIGKILL) if !self.held.is_empty() => {
                self.give_up_step("the job was ended while srun was starting");
                self.obey(order);
            }
            _ if !self.held.is_empty() => self.held.push(order),
            Order::Start(_, ref shares) if shares.iter().any(|share| self.needs_step(share)) => {
                let needy = Vec::from_iter(shares.iter().filter(|share| self.needs_step(share)));
                let started = Step::start(&needy, &self.remote, &mut self.reports);
                self.held.push(order);
                match started {
                    Ok(step) => self.steps.push(step),
                    Err(error) => self.give_up_step(&format!("cannot start the agents: {error:#}")),
                }
            }
            Order::Become { host, remote, origin } => (self.host, self.remote, self.origin) = (host, remote, origin),
            Order::Start(launch, shares) => self.start(&launch, shares),
            order => {
                let addressee = order.addressee();
                let leads_there = |branch: &&mut Branch| addressee.is_none_or(|host| branch.hosts.contains(&host));
                self.branches.values_mut().filter(leads_there).for_each(|branch| branch.channel.queue(&order));
                if addressee.is_none_or(|host| host == self.host) {
                    self.ranks.obey(order, &mut self.reports);
                }
            }
        }
    }

    /// What to wait for. A site that is not `listening` takes in nothing that it would have to report.
    pub fn interests(&self, listening: bool) -> impl Iterator<Item = Interest<'_>> {
        let branches = self.branches.iter().flat_map(move |(&host, branch)| branch.interests(host, listening));
        let steps = self.steps.iter().enumerate().flat_map(|(number, step)| step.interests(number));
        self.ranks
            .interests()
            .filter(move |(event, ..)| listening || matches!(event, Event::Room))
            .chain(branches)
            .chain(steps)
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Request(id) => _ = self.ranks.read_requests(id, &mut self.reports),
            Event::Callback => self.ranks.take_call(),
            Event::Output(source) => self.ranks.read_output(source, &mut self.reports),
            Event::Complaint(host) => self.branches.get_mut(&host).into_iter().for_each(Branch::read_complaint),
            Event::StepOutput(number) => {
                self.remote.doors.extend(self.steps.get_mut(number).into_iter().flat_map(Step::read))
            }
            Event::StepComplaint(number) => {
                self.steps.get_mut(number).into_iter().for_each(|step| step.helper.read_complaint())
            }
            Event::Reports(host) => match self.branches.get_mut(&host).map(|branch| branch.channel.receive()) {
                Some(Ok(reports)) => self.reports.extend::<Vec<Report>>(reports),
                Some(Err(error)) => self.lose(host, &error),
                None => {}
            },
            _ => {}
        }
    }

    /// Collects the children that have ended.
    pub fn reap(&mut self) {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if status.stopped() {
                // Its stack has just been read.
                continue;
            }
            let helpers = self.branches.values_mut().filter_map(|branch| branch.helper.as_mut());
            for helper in helpers.chain(self.steps.iter_mut().map(|step| &mut step.helper)) {
                helper.process.take_if(|process| *process == pid);
            }
            self.ranks.on_exit(pid, status, &mut self.reports);
        }
    }

    /// Sends what is queued and watches over the agents. Says when that is next due.
    pub fn advance(&mut self, now: Instant, listening: bool) -> Option<Instant> {
        let step_due = self.review_step(now);
        self.ranks.flush(&mut self.reports);
        let mut silent = Vec::new();
        for (&host, branch) in &mut self.branches {
            silent.extend(branch.channel.beat(now, self.remote.patience, listening).err().map(|error| (host, error)));
            branch.channel.flush();
        }
        silent.into_iter().for_each(|(host, error)| self.lose(host, &error));
        let beats = self.branches.values().map(|branch| branch.channel.next_beat(self.remote.patience));
        beats.chain(step_due).chain((!self.reports.is_empty()).then_some(now)).min()
    }

    /// Obeys the orders that were held if the step has started. Otherwise says how long it has left.
    fn review_step(&mut self, now: Instant) -> Option<Instant> {
        match self.steps.last().filter(|_| !self.held.is_empty())?.deadline(now, self.remote.patience) {
            Ok(None) => std::mem::take(&mut self.held).into_iter().for_each(|order| self.obey(order)),
            Ok(deadline) => return deadline,
            Err(error) => {
                let words = self.steps.pop()?.helper.last_words();
                self.give_up_step(&format!("{error}{words}"));
            }
        }
        Some(now)
    }

    /// Fails the launch that waits for a step.
    fn give_up_step(&mut self, reason: &str) {
        let mut held = std::mem::take(&mut self.held).into_iter();
        if let Some(Order::Start(launch, _)) = held.next() {
            self.reports.push(Report::NotStarted { world: launch.world, host: HERE, reason: reason.into(), status: 1 });
        }
        held.for_each(|order| self.obey(order));
    }

    fn lose(&mut self, host: Host, error: &anyhow::Error) {
        self.reports.extend(self.branches.remove(&host).map(|branch| branch.lose(error)));
    }

    /// Starts the other hosts first, since they take longer.
    fn start(&mut self, launch: &Launch, mut shares: Vec<Share>) {
        let entered = self.enter_origin(launch);
        let own = shares.extract_if(.., |share| share.host == self.host).next();
        for branch in self.branches.values_mut() {
            let theirs: Vec<_> = shares.extract_if(.., |share| branch.hosts.contains(&share.host)).collect();
            if !theirs.is_empty() {
                branch.channel.queue(&Order::Start(launch.clone().into(), theirs));
            }
        }
        shares.chunks(shares.len().div_ceil(FAN_OUT).max(1)).for_each(|shares| self.grow(launch, shares));

        let (Some(own), world) = (own, launch.world) else { return };
        let started = entered.and_then(|()| self.ranks.start(launch, &own, &mut self.reports));
        self.reports.push(match started {
            Ok(programs) => Report::Started { world, host: self.host, programs },
            Err(error) => {
                let status = error.downcast_ref().map_or(1, CannotRun::status);
                Report::NotStarted { world, host: self.host, reason: format!("{error:#}"), status }
            }
        });
    }

    /// Relative paths mean the same on every host. A host may lack the folder if no program is to work in it.
    fn enter_origin(&self, launch: &Launch) -> Result<()> {
        let Some(origin) = &self.origin else { return Ok(()) };
        let needed =
            launch.recipes.iter().any(|recipe| recipe.folder.as_ref().is_none_or(|path| Path::new(path).is_relative()));
        let entered = env::set_current_dir(origin).or_else(|error| if needed { Err(error) } else { Ok(()) });
        entered.with_context(|| format!("cannot work in '{}'", origin.display()))
    }

    /// Starts an agent on the first host of `shares`, and leaves the others to it.
    fn grow(&mut self, launch: &Launch, shares: &[Share]) {
        let (host, name, hosts) = (shares[0].host, &shares[0].name, shares.iter().map(|share| share.host));
        match Branch::start(name, &self.remote) {
            Ok(mut branch) => {
                branch.hosts.extend(hosts);
                let origin = self.origin.clone().or_else(|| Some(env::current_dir().ok()?.into()));
                let below = shares.iter().filter_map(|share| self.remote.doors.get_key_value(&share.name));
                let doors = below.map(|(name, door)| (name.clone(), door.clone())).collect();
                branch.channel.queue(&Order::Become { host, remote: Remote { doors, ..self.remote.clone() }, origin });
                branch.channel.queue(&Order::Flow(self.ranks.flow()));
                branch.channel.queue(&Order::Start(launch.clone().into(), shares.to_vec()));
                branch.channel.flush();
                self.branches.insert(host, branch);
            }
            Err(error) => {
                let reason = format!("cannot reach host {name}: {error:#}");
                self.reports.push(Report::Lost { hosts: hosts.collect(), reason });
            }
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.ranks.obey(Order::Signal(libc::SIGKILL), &mut self.reports);
        self.branches.values_mut().for_each(|branch| branch.channel.close());
        let deadline = Instant::now() + FAREWELL;
        self.branches.values_mut().for_each(|branch| branch.see_off(deadline));
        self.steps.iter_mut().for_each(|step| step.see_off(deadline));
    }
}
