//! Buffered sends.
//!
//! The attached buffer only sets the limit. Copies live on the heap, so no amount of fragmentation makes
//! a send fail that the standard's model would let through.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use crate::comm::Channel;
use crate::rank_state::RankState;
use crate::task::until;
use crate::{Buffer, Comm, Request, Result, Status, fail};

/// The place for a buffer, in a rank or a communicator.
#[derive(Clone)]
pub struct SendBuffer {
    rank_state: Rc<RankState>,
    books: Rc<Books>,
}

#[derive(Default)]
struct Books {
    /// The address that was attached, and its size; no size for an automatic buffer.
    attached: Cell<Option<(usize, Option<usize>)>>,
    used: Cell<usize>,
    next_serial: Cell<u64>,
    /// The serial numbers of the copies that are still being sent.
    pending: RefCell<BTreeSet<u64>>,
}

struct Copy {
    data: Vec<u8>,
    serial: u64,
    books: Rc<Books>,
}

impl Drop for Copy {
    fn drop(&mut self) {
        self.books.used.update(|used| used - self.data.len());
        self.books.pending.borrow_mut().remove(&self.serial);
    }
}

impl SendBuffer {
    pub(crate) fn new(rank_state: &Rc<RankState>) -> Self {
        Self { rank_state: rank_state.clone(), books: Rc::default() }
    }

    pub fn is_attached(&self) -> bool {
        self.books.attached.get().is_some()
    }

    /// With no `size` the buffer is automatic, and has no limit.
    pub fn attach(&self, address: usize, size: Option<usize>) -> Result<()> {
        if self.is_attached() {
            fail!(Buffer, "a buffer is attached already: detach it first");
        }
        self.books.attached.set(Some((address, size)));
        Ok(())
    }

    /// Waits for the buffered messages to leave, and returns what was attached, if anything.
    pub fn detach(&self) -> Option<(usize, Option<usize>)> {
        let this = self.clone();
        this.rank_state.block_on(this.flush());
        this.books.attached.take()
    }

    /// Completes when the messages that are buffered now have left.
    pub fn flush(&self) -> Request {
        let (books, end) = (self.books.clone(), self.books.next_serial.get());
        Request::task(&self.rank_state, async move {
            until(|| books.pending.borrow().first().is_none_or(|&oldest| oldest >= end)).await;
            Status::EMPTY
        })
    }

    fn copy(&self, buffer: &Buffer) -> Result<Copy> {
        let (books, len) = (&self.books, buffer.len());
        let Some((_, size)) = books.attached.get() else {
            fail!(Buffer, "no buffer is attached for this buffered send of {len} bytes");
        };
        let size = size.unwrap_or(usize::MAX);
        while len > size - books.used.get() {
            if !self.rank_state.progress() {
                let used = books.used.get();
                fail!(
                    Buffer,
                    "a message of {len} bytes does not fit the attached buffer of {size}, with {used} in use"
                );
            }
        }
        let copy = Copy { data: buffer.to_vec()?, serial: books.next_serial.get(), books: books.clone() };
        books.next_serial.set(copy.serial + 1);
        books.used.update(|used| used + len);
        books.pending.borrow_mut().insert(copy.serial);
        Ok(copy)
    }
}

impl Comm {
    #[inline(never)]
    pub(super) fn send_buffered(&self, buffer: &Buffer, dest: u32, tag: i32) -> Result<()> {
        let copy = self.buffer_in_use().copy(buffer)?;
        // SAFETY: the transfer keeps the copy until it is complete.
        let copied = unsafe { Buffer::bytes(copy.data.as_ptr(), copy.data.len()) };
        let send = match self.checks_messages() {
            true => self.send_checked(&copied, buffer, dest, tag),
            false => self.post_send(Channel::PointToPoint, &copied, dest, tag, false),
        };
        send.detach_with(copy);
        Ok(())
    }
}
