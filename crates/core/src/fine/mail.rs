//! The transport of fine-grain ranks.
//!
//! A payload for a rank of this process goes straight into the buffer of its receive, if that is posted and contiguous.
//! Anything else is a letter, which waits in the receiver's mailbox or for the hub. The engine's credit bounds the
//! letters that are short, and a sender of long ones waits until the last has gone.

use std::cell::{Cell, RefCell};

use bytemuck::{Pod, Zeroable};
use tutti_transport::{Header, MIN_GRANT, Port, ProcessId, Receiver, Room};

use super::Carrier;

/// The longest payload of a letter, which stays in the cache until it is read.
pub const LETTER_BYTES: usize = 64 << 10;
/// With this much in the mailboxes, what other processes send waits there.
const HELD_BYTES: usize = 16 << 20;
/// A short payload is not worth a longer search of the mailbox.
const FEW_LETTERS: usize = 16;
/// An empty mailbox keeps no more memory.
const KEPT_BYTES: usize = 512;

/// What precedes a payload. Ranks are as in `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cover {
    pub to: u32,
    pub from: u32,
    pub len: u32,
    pub header: Header,
}

impl Cover {
    pub fn letter_len(&self) -> usize {
        size_of::<Self>() + self.len as usize
    }

    /// Appends the letter, whose payload `fill` writes.
    pub fn write(&self, letters: &mut Vec<u8>, fill: &mut dyn FnMut(Room)) {
        letters.reserve(self.letter_len());
        letters.extend_from_slice(bytemuck::bytes_of(self));
        fill(Room::plain(letters.spare_capacity_mut().as_mut_ptr().cast(), self.len as usize));
        // SAFETY: whoever takes a room fills it.
        unsafe { letters.set_len(letters.len() + self.len as usize) };
    }
}

/// The covers and the whole bytes of a row of letters.
fn read(mut letters: &[u8]) -> impl Iterator<Item = (Cover, &[u8])> {
    std::iter::from_fn(move || {
        let cover: Cover = bytemuck::pod_read_unaligned(letters.get(..size_of::<Cover>())?);
        Some((cover, letters.split_off(..cover.letter_len())?))
    })
}

pub struct Mail {
    boxes: Box<[RefCell<Vec<u8>>]>,
    /// The bytes in all of them.
    held: Cell<usize>,
}

impl Mail {
    pub fn new(count: usize) -> Self {
        Self { boxes: vec![RefCell::default(); count].into(), held: Cell::new(0) }
    }

    pub fn has_room(&self) -> bool {
        self.held.get() < HELD_BYTES
    }

    pub fn discard(&self, index: usize) {
        self.held.update(|held| held - self.boxes[index].take().len());
    }

    /// Whether a letter from rank `from` may be in a mailbox, judging by the first `depth`.
    fn may_hold(&self, index: usize, from: u32, depth: usize) -> bool {
        read(&self.boxes[index].borrow()).enumerate().any(|(at, (cover, _))| cover.from == from || at == depth)
    }
}

impl Carrier {
    /// Shares out the letters that another process has sent.
    pub(super) fn sort_in(&self, batch: &[u8]) {
        self.has_moved.set(true);
        for (cover, letter) in read(batch) {
            let index = (cover.to - self.ranks().start) as usize;
            if self.turns.wake(index) {
                self.mail.boxes[index].borrow_mut().extend_from_slice(letter);
                self.mail.held.update(|held| held + letter.len());
            }
        }
    }
}

/// One rank's end of the mail.
pub struct Post {
    carrier: &'static Carrier,
    index: usize,
}

impl Post {
    pub fn new(carrier: &'static Carrier, index: usize) -> Self {
        Self { carrier, index }
    }

    /// Sends to a rank of this process.
    fn hand_over(&self, to: usize, cover: Cover, len: usize, fill: &mut dyn FnMut(Room)) -> Option<usize> {
        let Carrier { turns, mail, .. } = self.carrier;
        if !turns.wake(to) {
            return Some(len);
        }
        let is_long = len > LETTER_BYTES;
        if len > MIN_GRANT {
            if !mail.may_hold(to, cover.from, if is_long { usize::MAX } else { FEW_LETTERS }) {
                if self.land(to, &cover, len, fill).is_some() {
                    return Some(len);
                }
            } else if is_long {
                turns.wake(self.index);
                return None;
            }
        }
        cover.write(&mut mail.boxes[to].borrow_mut(), fill);
        mail.held.update(|held| held + cover.letter_len());
        Some(cover.len as usize)
    }

    fn land(&self, to: usize, cover: &Cover, len: usize, fill: &mut dyn FnMut(Room)) -> Option<()> {
        // A check reads the buffer, which may be a variable that is not in place. A rank's own engine is in use.
        let rank_state = self.carrier.rank_states[to].get().filter(|rank_state| !rank_state.is_checking())?;
        let mut engine = rank_state.engine.try_borrow_mut().ok()?;
        let at = engine.receiver().place(ProcessId(cover.from), &cover.header, len)?;
        fill(Room::plain(self.carrier.globals.locate(to, at), len));
        engine.receiver().landed(ProcessId(cover.from), &cover.header, len);
        rank_state.has_moved.set(true);
        Some(())
    }
}

impl Port for Post {
    fn send(
        &mut self,
        ProcessId(to): ProcessId,
        header: Header,
        len: usize,
        fill: &mut dyn FnMut(Room),
    ) -> Option<usize> {
        let ranks = self.carrier.ranks();
        let cover = Cover { to, from: ranks.start + self.index as u32, len: len.min(LETTER_BYTES) as u32, header };
        self.carrier.has_moved.set(true);
        if ranks.contains(&to) {
            return self.hand_over((to - ranks.start) as usize, cover, len, fill);
        }
        self.carrier.hub.post(&cover, self.index, fill).then_some(cover.len as usize)
    }

    fn poll(&mut self, receive: &mut dyn FnMut(ProcessId, &Header, &[u8])) -> bool {
        let (mail, letters) = (&self.carrier.mail, &mut *self.carrier.mail.boxes[self.index].borrow_mut());
        if letters.is_empty() {
            return false;
        }
        read(letters)
            .for_each(|(cover, letter)| receive(ProcessId(cover.from), &cover.header, &letter[size_of::<Cover>()..]));
        mail.held.update(|held| held - letters.len());
        letters.clear();
        if letters.capacity() > KEPT_BYTES {
            *letters = Vec::new();
        }
        self.carrier.has_moved.set(true);
        true
    }
}
