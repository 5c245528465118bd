//! Ports, and how a caller and an acceptor find each other at one.
//!
//! A port is a context of its owner's. A caller leaves a request there and then knocks, with a synchronous send. An
//! acceptor takes the request, greets the caller and only then takes the knock; a closed port discards both. So a
//! knock that ends with no greeting means a closed port. The caller has the last word, since it may have given up.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use tutti_transport::tcp::{Card, Reach};

use crate::comm::line::{Line, decode, encode, hear};
use crate::engine::{Envelope, Key};
use crate::process::Process;
use crate::task::until;
use crate::{Buffer, Class, Request, Result, fail};

const PREFIX: &str = "tutti:";
/// What the MPICH ABI leaves room for.
const LONGEST_NAME: usize = 255;
const REQUEST: i32 = 0;
const KNOCK: i32 = 1;

/// Its name holds its owner's card, so whoever learns it is trusted by that job.
#[derive(Serialize, Deserialize)]
pub struct Port {
    owner: Card,
    context: u64,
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
    fn new(process: &Rc<Process>, peer: u32, context: u64, is_caller: bool) -> Self {
        let (envelope, pattern) =
            (Envelope { context, source: is_caller.into(), tag: 0 }, Key::exact((!is_caller).into(), 0));
        Self(Line { process: process.clone(), peer, envelope, pattern })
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
        self.process.engine.borrow_mut().close([self.envelope.context].into_iter());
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
        match bytes.and_then(|bytes| decode(&bytes).ok()) {
            Some(port) => Ok(port),
            None => fail!(Port, "port_name is \"{}\", which MPI_Open_port did not give", name.escape_ascii()),
        }
    }

    pub(super) fn open(process: &Process, reach: Reach) -> Result<Self> {
        let mut port = Self { owner: process.card(reach)?, context: process.mint_context() };
        // IPv4 addresses take the least room.
        port.owner.addresses.sort_by_key(|address| address.is_ipv6());
        while port.to_string().len() > LONGEST_NAME {
            port.owner.addresses.pop();
        }
        process.ports.borrow_mut().insert(port.context);
        Ok(port)
    }

    fn check_open(&self, process: &Process) -> Result<()> {
        if !process.ports.borrow().contains(&self.context) {
            fail!(Port, "port_name is not a port that this process has open");
        }
        Ok(())
    }

    /// Turns away the callers that wait, and all later ones.
    pub(super) fn close(&self, process: &Process) -> Result<()> {
        self.check_open(process)?;
        process.ports.borrow_mut().remove(&self.context);
        for tag in [REQUEST, KNOCK] {
            let envelope = Envelope { context: self.context, source: 0, tag };
            process.engine.borrow_mut().abandon(envelope, Class::Port, std::iter::empty());
        }
        process.rouse();
        Ok(())
    }

    /// Closes a port that nobody else will call.
    pub(super) fn forget(self, process: &Process) {
        process.ports.borrow_mut().remove(&self.context);
        process.engine.borrow_mut().close([self.context].into_iter());
    }

    /// Waits for a caller that has not given up.
    pub(super) async fn answer(&self, process: &Rc<Process>) -> Result<Conversation> {
        let request = Key::new(None, Some(REQUEST));
        loop {
            // Another thread may close the port.
            until(|| {
                self.check_open(process).is_err() || process.engine.borrow_mut().probe(self.context, request).is_some()
            })
            .await;
            self.check_open(process)?;
            let Caller { card, context, number } = hear(process, self.context, request).await?;
            let line = Conversation::new(process, process.add_doubtful_peer(card)?, context, false);
            line.say(&());
            let knock = process.engine.borrow_mut().receive(self.context, Key::exact(number, KNOCK), &Buffer::EMPTY);
            drop(Request::transfer(process, knock));
            until(|| line.has_news() || process.has_left(line.peer)).await;
            if line.has_news() && line.hear::<bool>().await? {
                return Ok(line);
            }
        }
    }

    /// Waits for the port's owner to accept, for at most `limit`.
    pub(super) async fn call(self, process: &Rc<Process>, limit: Option<Duration>) -> Result<Conversation> {
        let reach = if self.owner.addresses.iter().all(|address| address.ip().is_loopback()) {
            Reach::Machine
        } else {
            Reach::Network
        };
        let (context, began) = (process.mint_context(), Instant::now());
        let caller = Caller { card: process.card(reach)?, context, number: fastrand::u32(..u32::MAX) };
        let line = Conversation::new(process, process.add_doubtful_peer(self.owner.clone())?, context, true);
        let at_port = |tag| Envelope { context: self.context, source: caller.number, tag };
        line.say_as(at_port(REQUEST), &caller);
        let knock = line.post(at_port(KNOCK), &Buffer::EMPTY, true);
        let is_late = || limit.is_some_and(|limit| began.elapsed() > limit);
        until(|| line.has_news() || knock.is_complete() || process.has_left(line.peer) || is_late()).await;
        let is_greeted = line.has_news();
        line.say(&is_greeted);
        if is_greeted {
            return line.hear::<()>().await.map(|()| line);
        }
        if knock.is_complete() {
            fail!(Port, "the port has been closed");
        } else if process.has_left(line.peer) {
            fail!(Port, "the port's owner has ended, or cannot be reached at {:?}", self.owner.addresses);
        }
        fail!(
            Port,
            "no MPI_Comm_accept within {} s (the hint timeout, or TUTTI_CONNECT_TIMEOUT)",
            began.elapsed().as_secs()
        )
    }
}
