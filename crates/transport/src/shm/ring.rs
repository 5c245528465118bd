//! A ring of cache-line slots with one producer and one consumer.
//!
//! A slot's own stamp says that it is full, so a frame crosses between cores as a single line. The
//! consumer's position is on another line, which the producer reads only when it runs out of room.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicU32, UnsafeCell};

/// What a slot carries.
#[derive(Default)]
#[repr(C)]
pub struct Body {
    pub header: [u32; 7],
    pub inline: [u8; 32],
}

/// All zeros is an empty slot.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Slot {
    /// The low 16 bits of the frame's position plus one, then 16 bits of length.
    stamp: AtomicU32,
    body: UnsafeCell<Body>,
}

// SAFETY: the stamp and the consumer's position hand each body to one side at a time.
unsafe impl Sync for Slot {}

/// The memory that both ends share. The number of slots is a power of two, up to 2^15.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pub slots: &'a [Slot],
    pub consumed: &'a AtomicU32,
}

impl<'a> Ring<'a> {
    #[inline(always)]
    fn slot(&self, position: u32) -> &'a Slot {
        // SAFETY: both ends have checked that there are slots, and the mask is less than their number.
        unsafe { self.slots.get_unchecked(position as usize & (self.slots.len() - 1)) }
    }
}

pub struct Producer<'a> {
    ring: Ring<'a>,
    position: u32,
    /// The first position that is not known to be free.
    limit: u32,
}

impl<'a> Producer<'a> {
    /// # Safety
    /// The ring must be unused, and get no other producer.
    pub unsafe fn new(ring: Ring<'a>) -> Self {
        assert!(ring.slots.len().is_power_of_two());
        Self { ring, position: 0, limit: ring.slots.len() as u32 }
    }

    /// The number of frames pushed so far, wrapping.
    #[inline(always)]
    pub fn position(&self) -> u32 {
        self.position
    }

    /// The number of frames that the consumer has finished with, wrapping.
    #[inline]
    pub fn consumed(&mut self) -> u32 {
        // Pairs with the release in `Consumer::pop`.
        let consumed = self.ring.consumed.load(Acquire);
        self.limit = consumed.wrapping_add(self.ring.slots.len() as u32);
        consumed
    }

    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        if self.position == self.limit {
            self.consumed();
        }
        self.position != self.limit
    }

    /// The slot `distance` after the next, if it is known to be free.
    #[inline(always)]
    pub fn free_slot(&self, distance: u32) -> Option<*const Slot> {
        let is_free = self.limit.wrapping_sub(self.position) > distance;
        is_free.then(|| std::ptr::from_ref(self.ring.slot(self.position.wrapping_add(distance))))
    }

    /// Publishes one frame. [`Self::has_room`] must have said yes.
    #[inline(always)]
    pub fn push(&mut self, len: u16, write: impl FnOnce(&mut Body)) {
        assert!(self.position != self.limit);
        let slot = self.ring.slot(self.position);
        // SAFETY: the position is below the limit, so the consumer has left this slot.
        slot.body.with_mut(
            #[inline(always)]
            |body| write(unsafe { &mut *body }),
        );
        self.position = self.position.wrapping_add(1);
        // Pairs with the acquire in `Consumer::peek`.
        slot.stamp.store(self.position << 16 | u32::from(len), Release);
    }
}

pub struct Consumer<'a> {
    ring: Ring<'a>,
    position: u32,
}

impl<'a> Consumer<'a> {
    /// # Safety
    /// The ring must get no other consumer.
    pub unsafe fn new(ring: Ring<'a>) -> Self {
        assert!(ring.slots.len().is_power_of_two());
        Self { ring, position: 0 }
    }

    /// The number of frames popped so far, wrapping.
    pub fn position(&self) -> u32 {
        self.position
    }

    /// Writes to the slot that [`Self::peek`] showed, without changing it. A producer on another die takes back
    /// dirty lines several at a time, but shared ones one by one, which halves the rate of a stream.
    #[inline(always)]
    pub fn dirty(&self) {
        let stamp = &self.ring.slot(self.position).stamp;
        stamp.store(stamp.load(Relaxed), Relaxed);
    }

    /// The slot after the one that [`Self::peek`] shows.
    #[inline(always)]
    pub fn following_slot(&self) -> *const Slot {
        self.ring.slot(self.position.wrapping_add(1))
    }

    /// Shows the next frame and its length to `read`, if there is one.
    #[inline(always)]
    pub fn peek<T>(&self, read: impl FnOnce(&Body, usize) -> T) -> Option<T> {
        let slot = self.ring.slot(self.position);
        let stamp = slot.stamp.load(Acquire);
        let is_full = (stamp >> 16) as u16 == self.position.wrapping_add(1) as u16;
        if !is_full {
            return None;
        }
        // SAFETY: the stamp is this lap's, so the producer leaves the slot alone until `pop`.
        Some(slot.body.with(
            #[inline(always)]
            |body| read(unsafe { &*body }, stamp as u16 as usize),
        ))
    }

    /// Gives back the slot that [`Self::peek`] showed.
    #[inline(always)]
    pub fn pop(&mut self) {
        self.position = self.position.wrapping_add(1);
        self.ring.consumed.store(self.position, Release);
    }
}
