//! The message protocols: matching, eager and rendezvous transfers, and flow control.
//!
//! A short message goes at once if the receiver has granted the credit to hold it. Any other is offered,
//! and moves when a receive has matched it: by a direct copy, or else as frames. Nothing here blocks,
//! and a frame's handler only queues its answers, so receivers always drain their transports.
//!
//! For long messages, read `state` and `control` first, then `rendezvous` and `path`.

mod abandon;
mod audit;
mod buffer;
mod census;
mod config;
mod control;
mod credit;
mod direct;
mod error;
mod fault;
mod frame;
#[cfg(test)]
mod fuzz;
mod huge_pages;
mod inbox;
mod journal;
mod marks;
mod mirror;
mod network;
mod path;
mod peer;
mod prefetch;
mod queue;
mod receive;
mod rendezvous;
mod rewrites;
mod send;
mod spares;
mod state;
mod status;
mod takeover;
mod tally;
mod timing;
mod transfer;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tutti_transport::{Claim, Neighbours, Networks, Route, Transports};

pub use buffer::{Buffer, copy, copy_near};
pub use census::Census;
pub use config::{Clock, Config, SingleCopy};
pub use error::{Class, Error, Result};
pub use fault::{Trouble, error as fault_error};
pub use frame::Envelope;
pub use journal::{Event, EventKind, Journal, ticks};
pub use mirror::Mirror;
pub use queue::Key;
pub use receive::Unexpected;
pub use status::{Peer, Status};
pub use transfer::{TransferId, Transfers};
pub use tutti_transport::ProcessId;

use control::{Control, Invitation, Source};
use credit::Budget;
use frame::Frame;
use huge_pages::HugePages;
use inbox::Inboxes;
use peer::{Outgoing, Peers};
use prefetch::Prefetch;
use rewrites::Fingerprints;
use spares::Spares;
use takeover::Takeovers;
use tally::Tally;

/// No eager message is longer, whatever the settings say.
const MAX_EAGER: usize = 64 << 20;

/// Once early messages have been left this often, they are all taken in, so that no sender is passed over for long.
const MOST_LEFT: u32 = 64;

/// Work that needs the transports, which a frame's handler does not have.
enum Deferred {
    Fetch(TransferId, Source),
    Help(Invitation),
    CloseClaim(Claim),
    Deregister(ProcessId, TransferId),
}

/// All the state that an arriving frame can change.
struct Protocol {
    peers: Peers,
    inboxes: Inboxes,
    transfers: Transfers,
    deferred: VecDeque<Deferred>,
    takeovers: Takeovers,
    prefetches: FxHashMap<TransferId, Prefetch>,
    clock: Clock,
    tally: Tally,
    has_abandoned: bool,
    /// The unexpected messages that are to be reported.
    arrivals: VecDeque<Envelope>,
    spares: Spares,
}

pub struct Engine {
    transports: Transports,
    protocol: Protocol,
    me: ProcessId,
    config: Config,
    fingerprints: Fingerprints,
    huge_pages: HugePages,
    /// Closed contexts in which receives are still posted.
    lingering: Vec<u64>,
    /// How often an early message has been left, since all were last taken in.
    left: u32,
}

impl Engine {
    /// The engine of process `me`, in a job of `processes`.
    pub fn new(transports: Transports, me: ProcessId, processes: u32, config: Config) -> Self {
        let protocol = Protocol {
            peers: Peers::new(Budget::new(processes, config.unexpected_limit)),
            inboxes: Inboxes::default(),
            transfers: Transfers::default(),
            deferred: VecDeque::new(),
            takeovers: Takeovers::default(),
            prefetches: FxHashMap::default(),
            clock: config.clock,
            tally: Tally::new(config.clock),
            has_abandoned: false,
            arrivals: VecDeque::new(),
            spares: Spares::default(),
        };
        Self {
            transports,
            protocol,
            me,
            fingerprints: Fingerprints::default(),
            huge_pages: HugePages::new(config.huge_pages && config.single_copy != SingleCopy::Off),
            config: Config { eager_limit: config.eager_limit.min(MAX_EAGER), ..config },
            lingering: Vec::new(),
            left: 0,
        }
    }

    /// The other processes of this host. No frame can be sent or taken through this.
    #[inline(always)]
    pub fn neighbours(&self) -> &Neighbours {
        self.transports.neighbours()
    }

    /// For starting the networks, sleeping on them and leaving them.
    pub fn networks(&mut self) -> &mut Networks {
        self.transports.networks()
    }

    /// Has the next [`Self::progress`] see the frames of neighbours that had gone quiet. Call it before every sleep.
    pub fn check_quiet_neighbours(&mut self) {
        self.transports.check_quiet_neighbours();
    }

    #[inline(always)]
    fn route(&mut self, process: ProcessId) -> Route {
        self.protocol.peers.get(process).route(&self.transports)
    }

    #[inline(always)]
    pub fn transfers(&mut self) -> &mut Transfers {
        &mut self.protocol.transfers
    }

    /// Takes in what has arrived and sends what can go. Returns whether anything moved.
    #[inline]
    pub fn progress(&mut self) -> bool {
        let (protocol, mut left) = (&mut self.protocol, 0);
        let arrived = self.transports.poll(
            #[inline(always)]
            |from, header, payload, may_leave| {
                let is_taken = protocol.receive_unless_early(from, Frame::from_header(header), payload, may_leave);
                left += u32::from(!is_taken);
                is_taken
            },
        );
        let took_over = self.protocol.takeovers.is_watching() && self.take_over();
        let moved = self.answer() | arrived | took_over;
        if left > 0 {
            self.take_early_frames(left, moved);
        }
        moved || left > 0
    }

    /// A message that is ahead of its receive would have to be copied twice, and the caller may be about to post that. So
    /// it stays in the ring for a few rounds, as long as something else has `moved`.
    #[inline(never)]
    fn take_early_frames(&mut self, left: u32, moved: bool) {
        self.left += left;
        if !moved || self.left >= MOST_LEFT {
            self.left = 0;
            let protocol = &mut self.protocol;
            self.transports.poll(|from, header, payload, _| {
                protocol.receive_unless_early(from, Frame::from_header(header), payload, false)
            });
            self.answer();
        }
    }

    /// Does the work that matching has queued. Returns whether anything moved.
    #[inline(always)]
    fn answer(&mut self) -> bool {
        let copied = !self.protocol.deferred.is_empty() && self.do_deferred();
        (self.has_backlog() && self.flush()) | copied
    }

    #[inline(never)]
    fn do_deferred(&mut self) -> bool {
        while let Some(work) = self.protocol.deferred.pop_front() {
            match work {
                Deferred::Fetch(receive, source) => self.fetch(receive, source),
                Deferred::Help(invitation) => self.help(invitation),
                Deferred::CloseClaim(claim) => self.transports.neighbours_mut().close_claim(claim),
                Deferred::Deregister(peer, send) => {
                    let route = self.route(peer);
                    if let Some(network) = self.transports.network(route) {
                        network.deregister(send);
                    }
                }
            }
            // The peer should not wait for the next copy to hear of this one.
            self.flush();
        }
        true
    }

    /// Whether something waits for room in a transport.
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.protocol.peers.busy.is_empty()
    }

    /// The processes with which a message is under way in one of these `contexts`, or that wait to hear that theirs has
    /// come.
    pub fn unfinished_with(&mut self, contexts: impl Fn(u64) -> bool) -> Vec<ProcessId> {
        let Protocol { peers, transfers, .. } = &mut self.protocol;
        let is_done = |next: &Outgoing| matches!(next, Outgoing::Control(Control::Done { .. }));
        let mut processes = peers.busy.clone();
        processes.retain(|&process| peers.get(process).backlog.iter().any(is_done));
        let under_way = transfers.under_way().filter(|(_, transfer)| contexts(transfer.envelope.context));
        processes.extend(under_way.map(|(_, transfer)| transfer.peer));
        processes
    }

    /// Has [`Self::next_arrival`] report the unexpected messages of `context`, so that nothing need poll for them.
    pub fn report_arrivals(&mut self, context: u64) {
        let inbox = self.protocol.inboxes.get(context);
        inbox.reports_arrivals = true;
        self.protocol.arrivals.extend(inbox.unexpected.iter().map(|message| message.envelope));
    }

    #[inline(always)]
    pub fn has_arrivals(&self) -> bool {
        !self.protocol.arrivals.is_empty()
    }

    pub fn next_arrival(&mut self) -> Option<Envelope> {
        self.protocol.arrivals.pop_front()
    }

    /// Forgets the contexts of a communicator that is gone, once their receives have been matched.
    pub fn close(&mut self, contexts: impl Iterator<Item = u64>) {
        let inboxes = &mut self.protocol.inboxes;
        self.lingering.extend(contexts);
        self.lingering.retain(|&context| match inboxes.find(context) {
            Some(inbox) if !inbox.posted.is_empty() => true,
            // A sender may yet cancel what is there, or need its message to be turned away.
            Some(inbox) if !inbox.unexpected.is_empty() || !inbox.abandoned.is_empty() => false,
            _ => {
                inboxes.remove(context);
                false
            }
        });
    }
}
