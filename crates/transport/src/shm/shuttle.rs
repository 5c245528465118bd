//! Blocks that go back and forth between two members: whoever has read one keeps it for its next frame to the other.
//!
//! A block of the sender's pool crosses between the caches twice, since the sender must fetch its lines back to write
//! them. A shuttle is already in the cache of the member that fills it, which makes an exchange a fifth to a third faster.
//! A member turns a block of its pool into one, for good, for each plain block that has come from the other.

use super::pool::CLASSES;

/// What a slot says of the block that has its payload.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Ticket {
    pub offset: u32,
    pub class: u16,
    pub is_shuttle: u16,
}

impl Ticket {
    #[inline(always)]
    pub fn of(inline: &[u8; 32]) -> Self {
        bytemuck::pod_read_unaligned(&inline[..size_of::<Self>()])
    }
}

/// One member's side of a pair's shuttles.
#[derive(Default)]
pub struct Shuttles([OfClass; CLASSES]);

#[derive(Default)]
struct OfClass {
    /// The offsets of those that are here. The last was read most recently.
    held: Vec<u32>,
    /// How many plain blocks have come, and how many shuttles this member has made.
    plain: u32,
    made: u32,
}

impl Shuttles {
    /// Notes that the block of `ticket` has been read.
    #[inline(never)]
    pub fn arrive(&mut self, ticket: Ticket) {
        // Bytes that were undefined when this member wrote them would stay so, whatever the other wrote over them.
        if tutti_sys::sanitizers::has_memcheck() {
            return;
        }
        let class = &mut self.0[usize::from(ticket.class)];
        if ticket.is_shuttle == 0 {
            class.plain = class.plain.saturating_add(1);
        } else {
            class.held.push(ticket.offset);
        }
    }

    #[inline]
    pub fn holds(&self, class: usize) -> bool {
        !self.0[class].held.is_empty()
    }

    /// A shuttle for the next frame. If none is here and one is due, `make` is asked, with the number made so far.
    #[inline]
    pub fn take(&mut self, class: usize, make: impl FnOnce(u32) -> Option<u32>) -> Option<u32> {
        let OfClass { held, plain, made } = &mut self.0[class];
        held.pop().or_else(|| (*made < *plain).then(|| make(*made)).flatten().inspect(|_| *made += 1))
    }
}
