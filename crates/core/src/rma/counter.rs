//! One number that the ranks of a communicator change atomically, at less cost than a window with a table of them all.
//!
//! It lies in rank 0's memory. The ranks of that host change it in place. Any other sends rank 0 a request, which that
//! answers in its next call.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::server::Served;
use crate::comm::Channel;
use crate::engine::Key;
use crate::{Buffer, Comm, NodeMemory, Result, Status};

#[derive(Clone, Copy)]
pub enum Change {
    Add(usize),
    Replace(usize),
}

pub struct SharedCounter {
    comm: Comm,
    memory: NodeMemory,
    /// The tag of this rank's last request. Its threads may each have one under way.
    last_tag: Cell<u16>,
}

/// A buffer over `words`, which must be kept until its transfer has been awaited.
fn buffer(words: &[Cell<usize>]) -> Buffer {
    // SAFETY: cells may be written through a shared reference, and the callers keep them.
    unsafe { Buffer::bytes(words.as_ptr().cast_mut().cast(), size_of_val(words)) }
}

impl SharedCounter {
    /// Collective over `comm`, which can have only one. It starts at 0. Rank 0 must keep it until the others are done.
    pub async fn new(comm: &Comm) -> Result<Rc<Self>> {
        let memory = NodeMemory::new(comm, if comm.rank() == 0 { size_of::<usize>() } else { 0 }).await?;
        let counter = Rc::new(Self { comm: comm.clone(), memory, last_tag: Cell::new(0) });
        if comm.rank() == 0 {
            comm.rank_state().start_serving(comm.context(Channel::Orders), Served::Counter(Rc::downgrade(&counter)));
        }
        Ok(counter)
    }

    /// Returns the value before the change.
    pub async fn change(&self, change: Change) -> Result<usize> {
        match self.change_in_place(change) {
            Some(old) => Ok(old),
            None => Box::pin(self.ask(change)).await,
        }
    }

    fn change_in_place(&self, change: Change) -> Option<usize> {
        // SAFETY: rank 0's part starts a page, and is only ever used as this number.
        let number = unsafe { AtomicUsize::from_ptr(self.memory.part(0)?.cast()) };
        Some(match change {
            Change::Add(amount) => number.fetch_add(amount, Ordering::AcqRel),
            Change::Replace(value) => number.swap(value, Ordering::AcqRel),
        })
    }

    async fn ask(&self, change: Change) -> Result<usize> {
        self.last_tag.update(|tag| tag.wrapping_add(1));
        let (tag, old) = (self.last_tag.get().into(), [Cell::new(0)]);
        let request = match change {
            Change::Add(amount) => [0, amount],
            Change::Replace(value) => [1, value],
        }
        .map(Cell::new);
        let answer = self.comm.post_receive(Channel::Orders, &buffer(&old), Key::new(Some(0), Some(tag)));
        let sent = self.comm.post_send(Channel::Orders, &buffer(&request), 0, tag, false).await;
        answer.await.into_result().and(sent.into_result()).map(|_| old[0].get())
    }

    /// Rank 0's answer to a request that has arrived.
    pub(super) async fn answer(self: Rc<Self>, origin: u32, tag: i32) -> Status {
        let (request, from): ([Cell<usize>; 2], _) = (Default::default(), Key::new(Some(origin), Some(tag)));
        let received = self.comm.post_receive(Channel::Orders, &buffer(&request), from);
        // If that fails, the origin has died.
        if received.await.into_result().is_ok() {
            let change = if request[0].get() == 0 { Change::Add } else { Change::Replace };
            let old = [Cell::new(self.change_in_place(change(request[1].get())).expect("rank 0 has the number"))];
            self.comm.post_send(Channel::Orders, &buffer(&old), origin, tag, false).await;
        }
        Status::EMPTY
    }
}

impl Drop for SharedCounter {
    fn drop(&mut self) {
        self.comm.rank_state().servers.remove(self.comm.context(Channel::Orders));
    }
}
