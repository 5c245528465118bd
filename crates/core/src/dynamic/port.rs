//! Ports, and how a caller and an acceptor find each other at one.
//!
//! A port is a pair of tags in a context that every process has. A caller leaves a request there and then knocks, with a
//! synchronous send. An acceptor takes the request, greets the caller and only then takes the knock; at a port that is
//! not open, both are discarded. So a knock that ends with no greeting means a closed port. The caller has the last
//! word, since it may have given up.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tutti_transport::tcp::{Card, Reach};

use crate::comm::Channel;
use crate::comm::line::{Line, decode, encode, hear};
use crate::engine::{Envelope, Key, ProcessId};
use crate::rank_state::RankState;
use crate::task::until;
use crate::{Address, Buffer, Request, Result, fail};

const PREFIX: &str = "tutti:";
/// What the MPICH ABI leaves room for.
const LONGEST_NAME: usize = 255;
const REQUEST: i32 = 0;
const KNOCK: i32 = 1;
/// The context of all ports, in every job. One that is minted is random, and so as good as never this one.
pub(crate) const PORTS: u64 = u64::MAX - 1;

/// A process's ports, each known by its first tag.
#[derive(Default)]
pub(crate) struct Ports {
    open: RefCell<FxHashSet<i32>>,
    latest: Cell<Option<i32>>,
}

impl RankState {
    /// Discards the messages with this `tag` if their port is not open.
    #[cold]
    pub(crate) fn turn_callers_away(&self, tag: i32) {
        let (is_open, mut engine) = (self.ports.open.borrow().contains(&(tag & !KNOCK)), self.engine.borrow_mut());
        while !is_open && let Some(message) = engine.take_message(PORTS, Key::new(None, Some(tag))) {
            let receive = engine.receive_matched(message, &Buffer::EMPTY);
            engine.transfers().release(receive);
        }
    }
}

/// Its name holds its owner's card, so whoever learns it is trusted by that job.
#[derive(Serialize, Deserialize)]
pub struct Port {
    owner: Card,
    /// Even. [`REQUEST`] and [`KNOCK`] are added to it.
    tag: i32,
}

#[derive(Serialize, Deserialize)]
struct Caller {
    card: Card,
    /// The context of the conversation that follows.
    context: u64,
    /// The source of its messages at the port.
    number: u32,
}

/// A line with a context of its own.
pub(super) struct Conversation(Line);

impl Conversation {
    fn new(rank_state: &Rc<RankState>, peer: ProcessId, context: u64, is_caller: bool) -> Self {
        let (envelope, pattern) =
            (Envelope { context, source: is_caller.into(), tag: 0 }, Key::exact((!is_caller).into(), 0));
        Self(Line { rank_state: rank_state.clone(), peer, envelope, pattern })
    }
}

impl Deref for Conversation {
    type Target = Line;

    fn deref(&self) -> &Line {
        &self.0
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.rank_state.engine.borrow_mut().close([self.envelope.context].into_iter());
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE64.encode(encode(self)))
    }
}

impl Port {
    pub fn parse(name: &[u8]) -> Result<Self> {
        let bytes = name.trim_ascii().strip_prefix(PREFIX.as_bytes()).and_then(|text| BASE64.decode(text).ok());
        match bytes.and_then(|bytes| decode::<Self>(&bytes).ok()).filter(|port| port.tag >= 0 && port.tag % 2 == 0) {
            Some(port) => Ok(port),
            None => fail!(Port, "port_name is \"{}\", which MPI_Open_port did not give", name.escape_ascii()),
        }
    }

    pub(super) fn open(rank_state: &RankState, reach: Reach) -> Result<Self> {
        let latest = rank_state.ports.latest.get();
        let mut port =
            Self { owner: rank_state.card(reach)?, tag: latest.map_or(0, |tag| tag.wrapping_add(2) & i32::MAX) };
        if rank_state.ports.latest.replace(Some(port.tag)).is_none() {
            rank_state.engine.borrow_mut().report_arrivals(PORTS);
        }
        // IPv4 addresses take the least room.
        port.owner.addresses.sort_by_key(|address| address.is_ipv6());
        while port.to_string().len() > LONGEST_NAME {
            port.owner.addresses.pop();
        }
        rank_state.ports.open.borrow_mut().insert(port.tag);
        Ok(port)
    }

    fn check_open(&self, rank_state: &RankState) -> Result<()> {
        let is_own = self.owner.identity == rank_state.identity_of(Address(rank_state.place.me));
        if !is_own || !rank_state.ports.open.borrow().contains(&self.tag) {
            fail!(Port, "port_name is not a port that this process has open");
        }
        Ok(())
    }

    /// Turns away the callers that wait, and all later ones.
    pub(super) fn close(&self, rank_state: &RankState) -> Result<()> {
        self.check_open(rank_state)?;
        rank_state.ports.open.borrow_mut().remove(&self.tag);
        [REQUEST, KNOCK].into_iter().for_each(|kind| rank_state.turn_callers_away(self.tag + kind));
        rank_state.process().rouse();
        Ok(())
    }

    /// Waits for a caller that has not given up.
    pub(super) async fn answer(&self, rank_state: &Rc<RankState>) -> Result<Conversation> {
        let request = Key::new(None, Some(self.tag + REQUEST));
        loop {
            // Another thread may close the port.
            until(|| {
                self.check_open(rank_state).is_err() || rank_state.engine.borrow_mut().probe(PORTS, request).is_some()
            })
            .await;
            self.check_open(rank_state)?;
            let Caller { card, context, number } = hear(rank_state, PORTS, request).await?;
            let line = Conversation::new(rank_state, rank_state.add_doubtful_peer(card)?, context, false);
            line.say(&());
            let knock =
                rank_state.engine.borrow_mut().receive(PORTS, Key::exact(number, self.tag + KNOCK), &Buffer::EMPTY);
            drop(Request::transfer(rank_state, knock));
            until(|| line.has_news() || rank_state.has_left(line.peer)).await;
            if line.has_news() && line.hear::<bool>().await? {
                return Ok(line);
            }
        }
    }

    /// Waits for the port's owner to accept, for at most `limit`.
    pub(super) async fn call(self, rank_state: &Rc<RankState>, limit: Option<Duration>) -> Result<Conversation> {
        let reach = if self.owner.addresses.iter().all(|address| address.ip().is_loopback()) {
            Reach::Machine
        } else {
            Reach::Network
        };
        let (context, began) = (rank_state.mint_context() + Channel::Bridge as u64, Instant::now());
        let caller = Caller { card: rank_state.card(reach)?, context, number: fastrand::u32(..u32::MAX) };
        let line = Conversation::new(rank_state, rank_state.add_doubtful_peer(self.owner.clone())?, context, true);
        let at_port = |kind| Envelope { context: PORTS, source: caller.number, tag: self.tag + kind };
        line.say_as(at_port(REQUEST), &caller);
        let knock = line.post(at_port(KNOCK), &Buffer::EMPTY, true);
        let is_late = || limit.is_some_and(|limit| began.elapsed() > limit);
        until(|| line.has_news() || knock.is_complete() || rank_state.has_left(line.peer) || is_late()).await;
        let is_greeted = line.has_news();
        line.say(&is_greeted);
        if is_greeted {
            return line.hear::<()>().await.map(|()| line);
        }
        if knock.is_complete() {
            fail!(Port, "the port has been closed");
        } else if rank_state.has_left(line.peer) {
            fail!(Port, "the port's owner has ended, or cannot be reached at {:?}", self.owner.addresses);
        }
        fail!(
            Port,
            "no MPI_Comm_accept within {} s (the hint timeout, or TUTTI_CONNECT_TIMEOUT)",
            began.elapsed().as_secs()
        )
    }
}
