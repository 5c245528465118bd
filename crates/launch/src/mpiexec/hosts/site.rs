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
use crate::hosts::remote::Remote;
use crate::hosts::{HERE, Host};
use crate::message::{Launch, Order, Report, Share};
use crate::ranks::Ranks;
use crate::ranks::program::CannotRun;

/// How many agents a site starts for one launch. They start the rest.
const FAN_OUT: usize = 16;
/// How long agents have to clean up when the job is over.
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Site {
    host: Host,
    pub remote: Remote,
    /// The folder that `mpiexec` works in. At the root it is `None`.
    origin: Option<OsString>,
    pub ranks: Ranks,
    /// By the host that the agent is on.
    branches: BTreeMap<Host, Branch>,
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
            reports: Vec::new(),
        })
    }

    pub fn obey(&mut self, order: Order) {
        match order {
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
        self.ranks.interests().filter(move |(event, ..)| listening || matches!(event, Event::Room)).chain(branches)
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Request(id) => _ = self.ranks.read_requests(id, &mut self.reports),
            Event::Callback => self.ranks.take_call(),
            Event::Output(source) => self.ranks.read_output(source, &mut self.reports),
            Event::Complaint(host) => self.branches.get_mut(&host).into_iter().for_each(Branch::read_complaint),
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
            self.branches.values_mut().for_each(|branch| _ = branch.process.take_if(|process| *process == pid));
            self.ranks.on_exit(pid, status, &mut self.reports);
        }
    }

    /// Sends what is queued and watches over the agents. Says when that is next due.
    pub fn advance(&mut self, now: Instant, listening: bool) -> Option<Instant> {
        self.ranks.flush(&mut self.reports);
        let mut silent = Vec::new();
        for (&host, branch) in &mut self.branches {
            silent.extend(branch.channel.beat(now, self.remote.patience, listening).err().map(|error| (host, error)));
            branch.channel.flush();
        }
        silent.into_iter().for_each(|(host, error)| self.lose(host, &error));
        let beats = self.branches.values().map(|branch| branch.channel.next_beat(self.remote.patience));
        beats.chain((!self.reports.is_empty()).then_some(now)).min()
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
            Ok(()) => Report::Started { world },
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
                branch.channel.queue(&Order::Become { host, remote: self.remote.clone(), origin });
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
    }
}
