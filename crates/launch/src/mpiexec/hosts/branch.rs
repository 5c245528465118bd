//! An agent that we started, and the hosts that are reached through it.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;

use crate::events::{self, Event, Interest};
use crate::hosts::Host;
use crate::hosts::channel::Channel;
use crate::hosts::helper::Helper;
use crate::hosts::remote::Remote;
use crate::message::Report;

pub struct Branch {
    name: String,
    pub hosts: BTreeSet<Host>,
    pub channel: Channel,
    /// There is none if a Slurm step has started the agent.
    pub helper: Option<Helper>,
}

impl Branch {
    pub fn start(name: &str, remote: &Remote) -> Result<Self> {
        let (helper, input, output) = match remote.doors.get(name) {
            Some(door) => door.enter(remote.patience).and_then(|socket| Ok((None, socket.try_clone()?, socket)))?,
            None => {
                Helper::new(remote.start_agent(name)?).map(|(helper, input, output)| (Some(helper), input, output))?
            }
        };
        Ok(Self { name: name.to_owned(), hosts: BTreeSet::new(), channel: Channel::to_agent(input, output)?, helper })
    }

    /// What to wait for, if the agent is on `host`.
    pub fn interests(&self, host: Host, listening: bool) -> impl Iterator<Item = Interest<'_>> {
        let errors = self.helper.as_ref().and_then(|helper| helper.interest(Event::Complaint(host)));
        self.channel.interests(listening.then_some(Event::Reports(host))).chain(errors)
    }

    pub fn read_complaint(&mut self) {
        self.helper.iter_mut().for_each(Helper::read_complaint);
    }

    /// Gives up on the branch, and says why in the command's own words if it has any.
    pub fn lose(mut self, error: &anyhow::Error) -> Report {
        let what = if self.channel.is_greeted() { "lost" } else { "cannot reach" };
        let words = self.helper.as_mut().map(Helper::last_words).unwrap_or_default();
        Report::Lost {
            hosts: self.hosts.into_iter().collect(),
            reason: format!("{what} host {}: {error}{words}", self.name),
        }
    }

    /// Waits for an agent whose channel we have closed to hang up, as it does once its ranks are killed.
    pub fn see_off(&mut self, deadline: Instant) {
        while self.channel.is_greeted()
            && events::wait(self.channel.interests(Some(Event::Orders)), &[Some(deadline)]).is_ok()
            && Instant::now() < deadline
            && self.channel.receive::<Report>().is_ok()
        {}
    }
}
