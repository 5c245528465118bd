//! `mpiexec` on another host. It decides nothing: it obeys orders, reports, and ends with its connection.

use std::iter;
use std::os::fd::AsFd;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::Signal;

use crate::events::{self, Event};
use crate::hosts::channel::Channel;
use crate::hosts::door::Door;
use crate::hosts::remote::Remote;
use crate::hosts::site::Site;
use crate::message::{Order, Report};
use crate::signals::{self, Signals};

pub fn run(is_in_step: bool) -> Result<u8> {
    let mut above = match is_in_step.then(Door::await_call).transpose()? {
        None => Channel::of_agent(rustix::stdio::stdin(), rustix::stdio::stdout())?,
        Some(Some(socket)) => Channel::of_agent(socket.as_fd(), socket.as_fd())?,
        Some(None) => return Ok(0),
    };
    let signals = Signals::catch().context("cannot catch signals")?;
    let mut site = Site::new(Remote::default())?;
    site.ranks.is_in_step = is_in_step;
    // While the job is suspended, so is `mpiexec`, and its silence means nothing.
    let mut suspended = false;
    loop {
        let now = Instant::now();
        let due = site.advance(now, !above.is_congested());
        site.reports.drain(..).for_each(|report| above.queue(&report));
        above.beat(now, site.remote.patience, !suspended).context("lost mpiexec")?;
        above.flush();

        let beat = above.next_beat(site.remote.patience);
        let own = iter::once(signals.interest()).chain(above.interests(Some(Event::Orders)));
        for event in events::wait(own.chain(site.interests(!above.is_congested())), &[due, Some(beat)])? {
            match event {
                Event::Signal => {
                    while let Some(signal) = signals.take() {
                        if signal == Signal::CHILD {
                            site.reap();
                        } else if signals::ENDING.contains(&signal) {
                            site.reports.push(Report::Signalled(signal.as_raw()));
                        }
                    }
                }
                Event::Orders => {
                    let Ok(orders) = above.receive() else { return Ok(0) };
                    for order in orders {
                        if let Order::Signal(signal) = order {
                            suspended = signal == libc::SIGTSTP;
                        }
                        site.obey(order);
                    }
                }
                event => site.handle(event),
            }
        }
    }
}
