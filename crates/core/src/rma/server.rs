//! The target's side of the path by frames.
//!
//! The engine reports the arrival of an order, and a task then carries out that origin's orders until none is left.
//! So an idle window costs nothing, and an order that waits for a lock holds up only its own origin. Orders wait in
//! the engine's queue, whose flow control bounds them.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use tutti_datatype::Datatype;

use super::action::{Action, Rule, overlap};
use super::control::LockKind::{Exclusive, Shared};
use super::orders::{DONE, Header, INLINE_BYTES, STRAYED, Signal};
use super::{Flavor, SharedCounter, Window};
use crate::comm::Channel;
use crate::engine::{Envelope, Key};
use crate::rank_state::RankState;
use crate::{Buffer, Request, Status};

/// How many polls a mailbox is watched for after a delegated copy.
const WATCH_POLLS: u32 = 1000;

/// What orders can be for.
#[derive(Clone)]
pub(super) enum Served {
    Window(Weak<Window>),
    Counter(Weak<SharedCounter>),
}

#[derive(Default)]
pub(crate) struct Servers {
    /// By the context of the orders.
    served: RefCell<FxHashMap<u64, Served>>,
    /// The window and the origin whose mailbox is watched.
    watched: RefCell<(Weak<Window>, u32)>,
    polls_left: Cell<u32>,
}

impl Servers {
    pub(super) fn remove(&self, context: u64) {
        self.served.borrow_mut().remove(&context);
    }

    /// Runs a delegated copy from the mailbox that is watched. Returns whether there was one.
    #[inline(always)]
    pub fn poll(&self) -> bool {
        self.polls_left.get() > 0 && self.look_at_mailbox()
    }

    #[inline(never)]
    fn look_at_mailbox(&self) -> bool {
        let (window, origin) = &*self.watched.borrow();
        let has_run = window.upgrade().is_some_and(|window| window.run_delegated(*origin));
        self.polls_left.update(|left| if has_run { WATCH_POLLS } else { left - 1 });
        if self.polls_left.get() == 0 {
            window.upgrade().inspect(|window| window.set_watching(*origin, false));
        }
        has_run
    }

    fn watch(&self, window: &Rc<Window>, origin: u32) {
        if self.polls_left.get() == 0 {
            self.watched.replace((Rc::downgrade(window), origin));
            self.polls_left.set(WATCH_POLLS);
            window.set_watching(origin, true);
        }
    }
}

impl RankState {
    pub(super) fn start_serving(&self, context: u64, served: Served) {
        self.servers.served.borrow_mut().insert(context, served);
        self.engine.borrow_mut().report_arrivals(context);
        self.process().rouse();
    }

    /// Starts on an order that has arrived.
    pub(crate) fn serve_order(&self, Envelope { context, source: origin, tag }: Envelope) {
        let served = self.servers.served.borrow().get(&context).cloned();
        match served {
            Some(Served::Window(window)) => {
                if let Some(window) = window.upgrade() {
                    self.serve_window(window, origin, tag);
                }
            }
            Some(Served::Counter(counter)) => {
                if let Some(counter) = counter.upgrade() {
                    drop(Request::task(self, counter.answer(origin, tag)));
                }
            }
            None => {}
        }
    }

    fn serve_window(&self, window: Rc<Window>, origin: u32, tag: i32) {
        // A delegated copy stands for a system call, so it need not wait its turn; and its origin is spinning.
        if tag == Signal::Delegated as i32 {
            window.answer_call(origin);
            self.servers.watch(&window, origin);
        }
        if !window.target(origin).is_served.replace(true) {
            drop(Request::task(self, window.serve(origin)));
        }
    }
}

/// A buffer over the first `len` bytes of the room in `bytes`, which must be kept and left alone while it is in use.
fn room(bytes: &mut Vec<u8>, len: usize) -> Buffer {
    bytes.resize(len, 0);
    // SAFETY: the callers await every transfer before they touch the vector again.
    unsafe { Buffer::bytes(bytes.as_mut_ptr(), len) }
}

impl Window {
    async fn serve(self: Rc<Self>, origin: u32) -> Status {
        let (rank_state, context) = (self.rank_state(), self.comm.context(Channel::Orders));
        let next = || rank_state.engine.borrow_mut().take_message(context, Key::new(Some(origin), None));
        let mut packet = Vec::new();
        while let Some(message) = next() {
            let Status { tag, bytes, .. } = message.status();
            let signal = tag.and_then(Signal::from_repr).expect("a peer sends only known orders");
            let id = rank_state.engine.borrow_mut().receive_matched(message, &room(&mut packet, bytes));
            Request::transfer(rank_state, id).await;
            self.obey(origin, signal, &packet).await;
        }
        self.target(origin).is_served.set(false);
        Status::EMPTY
    }

    async fn obey(&self, origin: u32, signal: Signal, packet: &[u8]) {
        let control = self.own().control();
        match signal {
            // Boxed, since its future is large and would be paid for by every order.
            Signal::Operation => return Box::pin(self.operate(origin, packet)).await,
            Signal::Posted => return control.note_post(origin),
            Signal::Completed => return control.note_complete(),
            Signal::Delegated => return,
            Signal::Listening => return self.target(origin).is_listening.set(true),
            Signal::Flush => {}
            Signal::LockShared => self.acquire_in_turn(control.epoch(), Shared).await,
            Signal::LockExclusive => self.acquire_in_turn(control.epoch(), Exclusive).await,
            Signal::UnlockShared => self.release(control.epoch(), Shared),
            Signal::UnlockExclusive => self.release(control.epoch(), Exclusive),
        }
        self.reply(origin, &Buffer::EMPTY).await;
    }

    fn reply(&self, origin: u32, buffer: &Buffer) -> Request {
        let tag = if self.target(origin).has_strayed.take() { STRAYED } else { DONE };
        self.comm.post_send(Channel::PointToPoint, buffer, origin, tag, false)
    }

    fn receive_operand(&self, origin: u32, buffer: &Buffer) -> Request {
        self.comm.post_receive(Channel::Orders, buffer, Key::new(Some(origin), None))
    }

    async fn operate(&self, origin: u32, packet: &[u8]) {
        let (header, rest) = packet.split_at(size_of::<Header>());
        let header: Header = bytemuck::pod_read_unaligned(header);
        let (datatype, inline) = rest.split_at(header.datatype_len);
        let memory = Some(memory_of(&header, datatype))
            .filter(|memory| self.flavor != Flavor::Dynamic || self.regions.holds(memory));
        let (rule, mut stages) = (Rule::unpack(header.rule), [Vec::new(), Vec::new()]);
        for (offset, len) in header.pieces() {
            let [operand_len, result_len] =
                [header.operand_len, header.result_len].map(|all| overlap(all, offset, len));
            let place = memory.as_ref().map(|memory| memory.slice(offset, len));
            let (operand, result) = match (&place, rule) {
                (None, _) => (Buffer::EMPTY, Buffer::EMPTY),
                (Some(place), Rule::Copy) => (place.slice(0, operand_len), place.slice(0, result_len)),
                (Some(_), _) => (room(&mut stages[0], operand_len), room(&mut stages[1], result_len)),
            };
            if header.operand_len > INLINE_BYTES && operand_len > 0 {
                self.receive_operand(origin, &operand).await;
            } else {
                operand.write(0, &inline[..operand.len()]);
            }
            match (&place, rule) {
                (None, _) => self.target(origin).has_strayed.set(true),
                (Some(_), Rule::Copy) => {}
                (Some(place), _) => {
                    self.apply(self.comm.rank(), &Action::new(operand, Some(result.clone()), rule), place).await;
                }
            }
            if result_len > 0 {
                self.reply(origin, &result).await;
            }
        }
    }
}

/// The memory that an order names. The origin has checked it against the window, unless that is dynamic.
fn memory_of(header: &Header, datatype: &[u8]) -> Buffer {
    let (address, len) = (header.address as *const u8, header.operand_len.max(header.result_len));
    if datatype.is_empty() {
        // SAFETY: it is used only if it lies in the window.
        return unsafe { Buffer::bytes(address, len) };
    }
    let datatype = Datatype::from_bytes(datatype).expect("a peer sends a datatype whole");
    // SAFETY: as above.
    let whole = unsafe { Buffer::new(address, (header.skip + len).div_ceil(datatype.size()), &datatype) };
    whole.expect("the origin made the same buffer").slice(header.skip, len)
}
