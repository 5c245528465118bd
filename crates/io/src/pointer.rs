//! The individual and the shared file pointer. Both count the bytes of the view.

use std::cell::Cell;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tutti_core::rma::{Action, Completion, Exposed, Flavor, Place, Window};
use tutti_core::{Buffer, Info, NodeMemory, Peer, Result};
use tutti_datatype::{Basic, Datatype, Op};

use crate::File;
use crate::team::Team;

#[derive(Clone, Copy)]
pub enum Whence {
    Start,
    Current,
    End,
}

/// A counter in the first rank's memory.
pub(crate) struct SharedPointer {
    home: Home,
    /// Where this rank last left it. Between collective calls it only grows, so the greatest of these is where it is.
    pub seen: Cell<usize>,
}

enum Home {
    Node(NodeMemory),
    Window(Rc<Window>),
}

impl SharedPointer {
    pub async fn new(team: &Team) -> Result<Self> {
        let size = if team.is_first() { size_of::<usize>() } else { 0 };
        let home = if team.nodes == 1 {
            Home::Node(NodeMemory::new(&team.comm, size).await?)
        } else {
            let exposed = Exposed { flavor: Flavor::Allocate, base: ptr::null_mut(), size, unit: 1 };
            let info = Info::new();
            // SAFETY: the window has only its own memory.
            let window = unsafe { Window::new(&team.comm, exposed, &info) }.await?;
            window.lock_all(true).await?;
            Home::Window(window)
        };
        Ok(Self { home, seen: Cell::new(0) })
    }

    /// Moves it on by `len`, and returns where it was.
    pub async fn advance(&self, len: usize) -> Result<usize> {
        let old = self.update(Op::Sum, len).await?;
        self.seen.update(|seen| seen.max(old.wrapping_add(len)));
        Ok(old)
    }

    /// Every rank calls this with the same `position`, between two agreements.
    pub async fn set(&self, team: &Team, position: usize) -> Result<()> {
        self.seen.set(position);
        if team.is_first() { self.update(Op::Replace, position).await.map(drop) } else { Ok(()) }
    }

    async fn update(&self, op: Op, operand: usize) -> Result<usize> {
        match &self.home {
            Home::Node(memory) => {
                // SAFETY: the first rank's part starts a page, and is only ever used as this counter.
                let counter = unsafe { AtomicUsize::from_ptr(memory.part(0).expect("there is one node").cast()) };
                let update = if op == Op::Sum { AtomicUsize::fetch_add } else { AtomicUsize::swap };
                Ok(update(counter, operand, Ordering::AcqRel))
            }
            Home::Window(window) => Box::pin(fetch_and_op(window, op, operand)).await,
        }
    }

    pub async fn close(&self) -> Result<()> {
        let Home::Window(window) = &self.home else { return Ok(()) };
        window.unlock_all().await?;
        window.close().await
    }
}

async fn fetch_and_op(window: &Window, op: Op, operand: usize) -> Result<usize> {
    let (datatype, rank) = (&Datatype::basic(Basic::UnsignedLong), Peer::Rank(0));
    let words = [operand, 0].map(Cell::new);
    // SAFETY: the flush ends the operation before the words go.
    let [origin, result] = words.each_ref().map(|word| unsafe { Buffer::bytes(word.as_ptr().cast(), datatype.size()) });
    let action = Action::accumulate((origin, datatype), Some(result), datatype, op)?;
    window.perform(action, &Place { rank, displacement: 0, count: 1, datatype }).await?;
    window.flush(Some(rank), Completion::Target).await?;
    Ok(words[1].get())
}

impl File {
    /// The individual pointer, in etypes.
    pub fn position(&self) -> Result<i64> {
        self.mode.allow_random_access()?;
        Ok((self.pointer.get() / self.view().unit) as i64)
    }

    /// The shared pointer, in etypes.
    pub async fn shared_position(&self) -> Result<i64> {
        self.mode.allow_random_access()?;
        Ok((self.shared.advance(0).await? / self.view().unit) as i64)
    }

    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        self.pointer.set(self.destination(self.pointer.get(), offset, whence)?);
        Ok(())
    }

    /// Collective.
    pub async fn seek_shared(&self, arguments: Result<(i64, Whence)>) -> Result<()> {
        let work = async {
            let current = self.settled_position().await?;
            let wanted = arguments.and_then(|(offset, whence)| self.destination(current, offset, whence));
            let position = self.team.agree_on("offset or whence", wanted.map(|position| position as u64)).await?;
            self.team.agree(self.shared.set(&self.team, position as usize).await).await
        };
        self.collectively(work).await
    }

    /// The shared pointer once every rank has come here.
    pub(crate) async fn settled_position(&self) -> Result<usize> {
        Ok(self.team.gather(Ok(self.shared.seen.get())).await?.into_iter().fold(0, usize::max))
    }

    fn destination(&self, current: usize, offset: i64, whence: Whence) -> Result<usize> {
        self.mode.allow_random_access()?;
        let view = self.view();
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => view.end(self.disk.size()?)?,
        };
        view.bytes_in(((origin / view.unit) as i64).saturating_add(offset))
    }
}
