//! A descriptor that is readable when there is progress to make, for a program that sleeps in a loop of its own.
//!
//! That loop takes the place of the one in `wait.rs`, and counts as a thread that is always asleep on the bell.

use std::cell::{Cell, OnceCell};
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use tutti_sys::doorbell::Beacon;
use tutti_transport::shm::Alarm;

use crate::wait::{NAP, SLEEP};
use crate::watch::LISTENING_SLEEP;
use crate::{Class, Error, Rank, Result, fail};

#[derive(Default)]
pub(crate) struct EventLoop {
    beacon: OnceCell<Beacon>,
    alarm: Cell<Option<Alarm>>,
    watches_sockets: Cell<bool>,
}

impl EventLoop {
    pub fn is_asleep(&self) -> bool {
        self.alarm.get().is_some()
    }
}

fn no_descriptor(cause: io::Error) -> Error {
    Error::new(Class::Other, format_args!("cannot keep the descriptor for progress: {cause}"))
}

impl Rank {
    /// It is readable at first, and [`Self::rearm`] resets it.
    pub fn beacon(&self) -> Result<&Beacon> {
        let (rank_state, place) = (&self.rank_state, &self.rank_state.event_loop.beacon);
        if rank_state.carrier.is_some() {
            fail!(
                UnsupportedOperation,
                "a fine-grain rank has no descriptor, since its sleep would stop the others of its process"
            );
        } else if let Some(beacon) = place.get() {
            return Ok(beacon);
        }
        let beacon = Beacon::new()
            .and_then(|beacon| beacon.set_limit(Duration::ZERO).map(|()| beacon))
            .map_err(no_descriptor)?;
        rank_state.process().bell().connect(beacon.doorbell.name());
        Ok(place.get_or_init(|| beacon))
    }

    /// Makes progress. The beacon is then readable if anything has moved, and otherwise once something may.
    pub fn rearm(&self) -> Result<()> {
        let (rank_state, event_loop) = (&self.rank_state, &self.rank_state.event_loop);
        let Some(beacon) = event_loop.beacon.get() else {
            rank_state.poll();
            return Ok(());
        };
        // What has woken the loop is best seen to while the bell is still spent.
        rank_state.progress();
        let (bell, mut engine) = (rank_state.process().bell(), rank_state.engine.borrow_mut());
        let poller = engine.networks().tcp().map(|tcp| tcp.poller());
        if let Some(poller) = poller.filter(|_| !event_loop.watches_sockets.replace(true)) {
            beacon.watch(poller.as_fd()).map_err(no_descriptor)?;
        }
        // A ring that this swallows shows in the bell.
        beacon.doorbell.silence();
        let has_rung = event_loop.alarm.get().is_none_or(|alarm| bell.has_rung(alarm));
        let usual = if rank_state.is_tolerant() { LISTENING_SLEEP } else { SLEEP };
        let limit = if has_rung || bell.is_out_of_earshot() { NAP } else { usual };
        beacon.set_limit(engine.networks().longest_sleep(limit)).map_err(no_descriptor)?;
        if has_rung {
            if !event_loop.is_asleep() {
                rank_state.process().add_sleeper();
                rank_state.boards.borrow().set_asleep(true);
            }
            event_loop.alarm.set(Some(bell.set(true)));
        }
        engine.check_quiet_neighbours();
        drop(engine);
        // This rings the bell if anything moves.
        rank_state.progress();
        Ok(())
    }
}
