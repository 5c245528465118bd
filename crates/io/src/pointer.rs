//! The individual and the shared file pointer. Both count the bytes of the view.

use std::cell::Cell;
use std::rc::Rc;

use tutti_core::Result;
use tutti_core::rma::{Change, SharedCounter};

use crate::File;
use crate::team::Team;

#[derive(Clone, Copy)]
pub enum Whence {
    Start,
    Current,
    End,
}

pub(crate) struct SharedPointer {
    counter: Rc<SharedCounter>,
    /// Where this rank last left it. Between collective calls it only grows, so the greatest of these is where it is.
    pub seen: Cell<usize>,
}

impl SharedPointer {
    pub async fn new(team: &Team) -> Result<Self> {
        Ok(Self { counter: SharedCounter::new(&team.comm).await?, seen: Cell::new(0) })
    }

    /// Moves it on by `len`, and returns where it was.
    pub async fn advance(&self, len: usize) -> Result<usize> {
        let old = self.counter.change(Change::Add(len)).await?;
        self.seen.update(|seen| seen.max(old.wrapping_add(len)));
        Ok(old)
    }

    /// Every rank calls this with the same `position`, between two agreements.
    pub async fn set(&self, team: &Team, position: usize) -> Result<()> {
        self.seen.set(position);
        if team.is_first() { self.counter.change(Change::Replace(position)).await.map(drop) } else { Ok(()) }
    }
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
        Ok(self.team.bounds(Ok(self.shared.seen.get() as u64)).await?.1 as usize)
    }

    fn destination(&self, current: usize, offset: i64, whence: Whence) -> Result<usize> {
        self.mode.allow_random_access()?;
        let view = self.view();
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => view.end(self.size()?)?,
        };
        view.bytes_in(((origin / view.unit) as i64).saturating_add(offset))
    }
}
