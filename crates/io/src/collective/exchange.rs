//! The two-phase engine.
//!
//! Each rank describes its pattern to the aggregators that it may have bytes for. An aggregator then goes through its
//! duty at its own pace, with an image of one window of the file in each of its two buffers. For each window it sends
//! a [`Ticket`] to the ranks that have bytes there. A rank of its node copies them to or from the image itself, and
//! answers with an empty message; any other sends or receives them. Meanwhile the aggregator has the other buffer on
//! its way to or from the file.
//!
//! After a failure of the file the tickets still go out, so that no rank waits for ever.

use std::cell::Cell;
use std::ops::Range;
use std::slice;

use bytemuck::{Pod, Zeroable};
use tutti_core::{Buffer, Comm, Mode, Peer, Request, Result, both};
use tutti_datatype::Datatype;

use super::Buffers;
use super::coverage::Coverage;
use super::policy::{Duty, Plan};
use crate::access::Access;
use crate::disk::Disk;
use crate::independent::Mover;
use crate::pattern::{Pattern, hull};
use crate::{Direction, File};

#[derive(Clone, Copy)]
enum Tag {
    Outline,
    Filetype,
    Ticket,
    Data,
}

/// A [`Pattern`] as it travels, ahead of its filetype.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Outline {
    displacement: u64,
    start: usize,
    len: usize,
    filetype_bytes: usize,
}

/// Calls up `len` bytes of a rank's view, from `start` on.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ticket {
    start: usize,
    len: usize,
    /// Where the image starts in the file, and in the aggregator's memory.
    offset: u64,
    place: usize,
}

/// A window that is being filled or emptied.
struct Cycle<'a> {
    /// One for each member.
    pieces: Vec<Pattern<'a>>,
    span: Range<u64>,
    place: usize,
    /// Read by the sends among `requests`.
    tickets: Vec<Ticket>,
    requests: Vec<Request>,
}

struct Exchange<'a> {
    file: &'a File,
    comm: &'a Comm,
    access: Access<'a>,
    plan: &'a Plan,
    buffers: &'a Buffers,
    /// Where a read of this aggregator's met the end of the file.
    end: Cell<u64>,
}

/// Does this rank's part, and returns how many of its bytes were moved, and where it met the end of the file.
pub async fn run(file: &File, access: Access<'_>, plan: &Plan, buffers: &Buffers) -> Result<(usize, u64)> {
    let comm = &file.team.comm;
    let _phase = comm.phase("exchange");
    let existing = match access.direction {
        Direction::Read => file.on_disk_in_turn(move |mover| mover.existing_part(&access)).await,
        Direction::Write => Ok(access.pattern),
    };
    let pattern = existing.clone().unwrap_or(access.pattern.slice(0, 0));
    let exchange =
        Exchange { file, comm, access: Access { pattern, ..access }, plan, buffers, end: Cell::new(u64::MAX) };
    let duty = plan.duties.iter().find(|duty| duty.aggregator == comm.rank());
    let aggregating = async { if let Some(duty) = duty { exchange.aggregate(duty).await } else { Ok(()) } };
    let (served, aggregated) = both(exchange.serve(duty), aggregating).await;
    served.and(aggregated).and(existing).map(|pattern| (pattern.len, exchange.end.get()))
}

/// # Safety
/// `values` must stay where they are until the message that uses the buffer is complete.
unsafe fn buffer_of<T: Pod>(values: *const [T]) -> Buffer {
    // SAFETY: the caller's promise.
    unsafe { Buffer::bytes(values.cast(), values.len() * size_of::<T>()) }
}

/// Waits for all of `requests`, even if one fails, since they use memory that is about to go.
async fn complete(requests: impl IntoIterator<Item = Request>) -> Result<()> {
    let mut outcome = Ok(());
    for request in requests {
        outcome = outcome.and(request.await.into_result().map(drop));
    }
    outcome
}

impl Exchange<'_> {
    fn send(&self, buffer: &Buffer, to: u32, tag: Tag) -> Request {
        let sent = self.comm.isend(buffer, Peer::Rank(to), tag as i32, Mode::Standard);
        sent.unwrap_or_else(|error| Request::done(Err(error).into()))
    }

    fn receive(&self, buffer: &Buffer, from: Peer, tag: Tag) -> Request {
        self.comm.irecv(buffer, from, Some(tag as i32)).unwrap_or_else(|error| Request::done(Err(error).into()))
    }

    /// Fills `values`, and returns who sent them.
    async fn receive_values<T: Pod>(&self, values: &mut [T], from: Peer, tag: Tag) -> Result<u32> {
        // SAFETY: the receive ends before the borrow does.
        let status = self.receive(&unsafe { buffer_of(&raw mut *values) }, from, tag).await.into_result()?;
        let Peer::Rank(source) = status.source else { unreachable!("a message has a source") };
        Ok(source)
    }

    /// A rank's part as a member of other aggregators' duties. What falls to its `own` duty needs no message.
    async fn serve(&self, own: Option<&Duty>) -> Result<()> {
        let (me, pattern) = (self.comm.rank(), self.access.pattern);
        let Pattern { displacement, start, len, .. } = pattern;
        let filetype = pattern.filetype.to_bytes();
        let outline = [Outline { displacement, start, len, filetype_bytes: filetype.len() }];
        // SAFETY: the sends are complete before these go.
        let messages = unsafe { [(buffer_of(&outline), Tag::Outline), (buffer_of(&filetype[..]), Tag::Filetype)] };
        let duties = self.plan.duties.iter().filter(|duty| duty.aggregator != me && self.plan.involves(duty, me));
        let describe = |duty: &Duty| messages.each_ref().map(|(buffer, tag)| self.send(buffer, duty.aggregator, *tag));
        let sends: Vec<_> = duties.flat_map(describe).collect();
        let kept = own.filter(|duty| self.plan.involves(duty, me)).map_or(0, |duty| duty.share_of(pattern));
        let answered = self.answer_tickets(len - kept).await;
        answered.and(complete(sends).await)
    }

    async fn answer_tickets(&self, mut left: usize) -> Result<()> {
        while left > 0 {
            let mut ticket = Ticket::zeroed();
            let aggregator = self.receive_values(slice::from_mut(&mut ticket), Peer::Any, Tag::Ticket).await?;
            let piece = Pattern { start: ticket.start, len: ticket.len, ..self.access.pattern };
            let request = match (self.buffers.memory.part(aggregator), self.access.direction) {
                (Some(base), _) => {
                    // SAFETY: the ticket is for an image that holds the piece, and that stays until it is answered.
                    unsafe { self.access.copy(piece, base.add(ticket.place), ticket.offset) };
                    self.send(&Buffer::EMPTY, aggregator, Tag::Data)
                }
                (None, Direction::Write) => self.send(&self.access.memory_of(piece), aggregator, Tag::Data),
                (None, Direction::Read) => {
                    self.receive(&self.access.memory_of(piece), Peer::Rank(aggregator), Tag::Data)
                }
            };
            request.await.into_result()?;
            left -= ticket.len;
        }
        Ok(())
    }

    async fn description_of(&self, member: u32) -> Result<(Outline, Datatype)> {
        let Pattern { displacement, filetype, start, len } = self.access.pattern;
        let mut outline = Outline { displacement, start, len, filetype_bytes: 0 };
        if member == self.comm.rank() {
            return Ok((outline, filetype.clone()));
        }
        self.receive_values(slice::from_mut(&mut outline), Peer::Rank(member), Tag::Outline).await?;
        let mut filetype = vec![0_u8; outline.filetype_bytes];
        self.receive_values(&mut filetype, Peer::Rank(member), Tag::Filetype).await?;
        Ok((outline, Datatype::from_bytes(&filetype)?))
    }

    async fn aggregate(&self, duty: &Duty) -> Result<()> {
        let members: Vec<_> = (0..self.comm.size()).filter(|&rank| self.plan.involves(duty, rank)).collect();
        let mut descriptions = Vec::with_capacity(members.len());
        for &member in &members {
            descriptions.push(self.description_of(member).await?);
        }
        let mut left: Vec<_> = (descriptions.iter())
            .map(|&(Outline { displacement, start, len, .. }, ref filetype)| Pattern {
                displacement,
                filetype,
                start,
                len,
            })
            .collect();
        let mut places = [0, self.buffers.size].into_iter().cycle();
        let (mut earlier, mut outcome) = (None::<Cycle>, Ok(()));
        loop {
            let next = match self.plan.next_cycle(duty, &mut left).zip(places.next()) {
                Some((pieces, place)) => Some(self.open(&members, pieces, place, &mut outcome).await),
                None => None,
            };
            if let Some(mut cycle) = std::mem::replace(&mut earlier, next) {
                outcome = outcome.and(complete(cycle.requests.drain(..)).await);
                if self.access.direction == Direction::Write && outcome.is_ok() {
                    let (pieces, start) = (&cycle.pieces, cycle.span.start);
                    outcome = self.on_disk(&cycle, |disk, image| store(disk, pieces, start, image)).await;
                }
            }
            if earlier.is_none() {
                return outcome;
            }
        }
    }

    fn image(&self, place: usize) -> *mut u8 {
        self.buffers.memory.part(self.comm.rank()).expect("a rank is on its own node").wrapping_add(place)
    }

    /// Starts a cycle in the buffer at `place`: reads the window if this is a read, and sends the tickets.
    async fn open<'p>(
        &self,
        members: &[u32],
        pieces: Vec<Pattern<'p>>,
        place: usize,
        outcome: &mut Result<()>,
    ) -> Cycle<'p> {
        let span = hull(pieces.iter().map(|piece| piece.span())).expect("a cycle has bytes");
        let (image, offset, direction) = (self.image(place), span.start, self.access.direction);
        let tickets = pieces.iter().map(|&Pattern { start, len, .. }| Ticket { start, len, offset, place }).collect();
        let mut cycle = Cycle { pieces, span, place, tickets, requests: Vec::new() };
        if direction == Direction::Read && outcome.is_ok() {
            match self.on_disk(&cycle, |disk, image| disk.read_padded(offset, image)).await {
                Ok(len) if offset + (len as u64) < cycle.span.end => {
                    self.end.update(|end| end.min(offset + len as u64))
                }
                read => *outcome = read.map(drop),
            }
        }
        let mut own = None;
        for ((&member, &piece), ticket) in members.iter().zip(&cycle.pieces).zip(&cycle.tickets) {
            if piece.len == 0 {
                continue;
            } else if member == self.comm.rank() {
                own = Some(piece);
                continue;
            }
            // SAFETY: the image holds the span, and the cycle keeps both it and the ticket until its requests are complete.
            let (data, ticket) = unsafe { (piece.in_image(image, offset), buffer_of(slice::from_ref(ticket))) };
            cycle.requests.push(match (self.buffers.memory.part(member), direction) {
                (Some(_), _) => self.receive(&Buffer::EMPTY, Peer::Rank(member), Tag::Data),
                (None, Direction::Write) => self.receive(&data, Peer::Rank(member), Tag::Data),
                (None, Direction::Read) => self.send(&data, member, Tag::Data),
            });
            cycle.requests.push(self.send(&ticket, member, Tag::Ticket));
        }
        if let Some(piece) = own {
            // SAFETY: the image holds the span.
            unsafe { self.access.copy(piece, image, offset) };
        }
        cycle
    }

    /// Runs `work` on the image of a cycle that has no ticket out.
    async fn on_disk<T: Send>(
        &self,
        cycle: &Cycle<'_>,
        work: impl FnOnce(&Disk, &mut [u8]) -> Result<T> + Send,
    ) -> Result<T> {
        let (span, direction) = (cycle.span.clone(), self.access.direction);
        let len = (span.end - span.start) as usize;
        assert!(len <= self.buffers.size, "a cycle fits its buffer");
        // SAFETY: the buffer has these bytes, and other ranks use it only while they hold a ticket.
        let image = unsafe { slice::from_raw_parts_mut(self.image(cycle.place), len) };
        let guarded = |mover: &Mover| mover.guard(span, direction).and_then(|_lock| work(mover.disk, image));
        self.file.metered(direction, guarded).await
    }
}

/// Writes the bytes that the members gave, and no others, from an image that has the file's byte `start` first.
fn store(disk: &Disk, pieces: &[Pattern], start: u64, image: &[u8]) -> Result<()> {
    disk.check_limit("write to", start + image.len() as u64)?;
    let mut coverage = Coverage::new(image.len());
    for piece in pieces {
        piece.runs().for_each(|(offset, len)| coverage.add((offset - start) as usize, len));
    }
    coverage.runs().try_for_each(|run| disk.write(start + run.start as u64, &image[run]))
}
