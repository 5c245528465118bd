//! Looking at a message before receiving it.

use std::rc::Rc;

use crate::comm::Channel;
use crate::engine::{Engine, Key, Unexpected};
use crate::rank_state::RankState;
use crate::{Buffer, Comm, Peer, Request, Result, Status};

/// A message that a matched probe has taken out of matching.
#[must_use]
pub struct Message(Option<(Rc<RankState>, Unexpected)>);

impl Message {
    /// What a probe of `MPI_PROC_NULL` finds.
    pub const NO_PROC: Self = Self(None);

    pub fn is_no_proc(&self) -> bool {
        self.0.is_none()
    }

    pub fn status(&self) -> Status {
        self.0.as_ref().map_or(Status::NULL, |(_, message)| message.status())
    }

    pub fn irecv(self, buffer: &Buffer) -> Request {
        let Some((rank_state, message)) = self.0 else { return Request::done(Status::NULL) };
        let id = rank_state.engine.borrow_mut().receive_matched(message, buffer);
        if rank_state.is_checking() {
            rank_state.engine.borrow_mut().transfers().check(id);
        }
        Request::transfer(&rank_state, id)
    }
}

impl Comm {
    /// The status of the first message that matches. It is `None` only if there is none and `blocks` is false.
    pub fn probe(&self, source: Peer, tag: Option<i32>, blocks: bool) -> Result<Option<Status>> {
        let Some(pattern) = self.check_receive(source, tag)? else { return Ok(Some(Status::NULL)) };
        self.search(pattern, blocks, Engine::probe)
    }

    /// Takes the first message that matches. It is `None` only if there is none and `blocks` is false.
    pub fn mprobe(&self, source: Peer, tag: Option<i32>, blocks: bool) -> Result<Option<Message>> {
        let Some(pattern) = self.check_receive(source, tag)? else { return Ok(Some(Message::NO_PROC)) };
        let rank_state = self.rank_state().clone();
        Ok(self.search(pattern, blocks, Engine::take_message)?.map(|message| Message(Some((rank_state, message)))))
    }

    fn search<T>(&self, pattern: Key, blocks: bool, find: fn(&mut Engine, u64, Key) -> Option<T>) -> Result<Option<T>> {
        let (rank_state, context) = (self.rank_state().clone(), self.context(Channel::PointToPoint));
        let look = || {
            let engine = &mut rank_state.engine.borrow_mut();
            let found = find(engine, context, pattern).map(Ok);
            found.or_else(|| rank_state.faults.exist.get().then(|| engine.receive_error(context, pattern).map(Err))?)
        };
        let mut found = look();
        if found.is_none() && blocks {
            let probes = &rank_state.watch.probes;
            probes.borrow_mut().push((context, pattern));
            rank_state.wait_until(|| {
                found = look();
                found.is_some()
            });
            probes.borrow_mut().extract_if(.., |probe| *probe == (context, pattern)).next();
        } else if found.is_none() {
            rank_state.poll();
            found = look();
        }
        found.transpose()
    }
}
