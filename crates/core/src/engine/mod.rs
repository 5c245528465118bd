//! The message protocols: matching, eager and rendezvous transfers, and flow control.
//!
//! A short message goes at once if the receiver has granted the credit to hold it. Any other is offered,
//! and moves when a receive has matched it: by a direct copy, or else as frames. Nothing here blocks,
//! and a frame's handler only queues its answers, so receivers always drain their transports.

mod abandon;
mod audit;
mod census;
mod direct;
mod fault;
mod frame;
mod fresh;
#[cfg(test)]
mod fuzz;
mod heat;
mod inbox;
mod marks;
mod network;
mod peer;
mod queue;
mod race;
mod receive;
mod rescue;
mod send;
mod tally;
mod transfer;

use std::collections::VecDeque;

use tutti_transport::Transports;

pub use census::Census;
pub use fault::{Trouble, error as fault_error};
pub use frame::Envelope;
pub use queue::Key;
pub use receive::Unexpected;
pub use transfer::{TransferId, Transfers};

use crate::settings::{Settings, SingleCopy, Switch};
use direct::Chore;
use frame::Frame;
use fresh::Fingerprints;
use heat::Heat;
use inbox::Inboxes;
use peer::Peers;
use rescue::Rescue;
use tally::Tally;

/// No eager message is longer, whatever the settings say.
const MAX_EAGER: usize = 64 << 20;

/// All the state that an arriving frame can change.
struct Protocol {
    peers: Peers,
    inboxes: Inboxes,
    transfers: Transfers,
    chores: VecDeque<Chore>,
    rescue: Rescue,
    tally: Tally,
    has_abandoned: bool,
    /// The unexpected messages that are to be reported.
    arrivals: VecDeque<Envelope>,
}

pub struct Engine {
    pub transports: Transports,
    protocol: Protocol,
    /// This process.
    me: u32,
    eager_limit: usize,
    tcp_eager_limit: usize,
    single_copy: SingleCopy,
    fingerprints: Fingerprints,
    heat: Heat,
    /// Closed contexts in which receives are still posted.
    lingering: Vec<u64>,
}

impl Engine {
    pub fn new(transports: Transports, me: u32, processes: u32, settings: &Settings) -> Self {
        let protocol = Protocol {
            peers: Peers::new(processes as usize, settings),
            inboxes: Inboxes::default(),
            transfers: Transfers::default(),
            chores: VecDeque::new(),
            rescue: Rescue::default(),
            tally: Tally::default(),
            has_abandoned: false,
            arrivals: VecDeque::new(),
        };
        let eager_limit = settings.eager_limit.min(MAX_EAGER);
        Self {
            transports,
            protocol,
            me,
            eager_limit,
            tcp_eager_limit: settings.tcp_eager_limit.min(MAX_EAGER),
            single_copy: settings.single_copy,
            fingerprints: Fingerprints::default(),
            heat: Heat::new(settings.huge_pages == Switch::On && settings.single_copy != SingleCopy::Off),
            lingering: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn transfers(&mut self) -> &mut Transfers {
        &mut self.protocol.transfers
    }

    /// Takes in what has arrived and sends what can go. Returns whether anything moved.
    #[inline]
    pub fn progress(&mut self) -> bool {
        let protocol = &mut self.protocol;
        let arrived = self.transports.poll(
            #[inline(always)]
            |from, header, payload| protocol.receive(from, Frame::from_header(header), payload),
        );
        let rescued = !self.protocol.rescue.receives.is_empty() && self.rescue();
        self.answer() | arrived | rescued
    }

    /// Does the work that matching has queued. Returns whether anything moved.
    #[inline(always)]
    fn answer(&mut self) -> bool {
        let copied = !self.protocol.chores.is_empty() && self.do_chores();
        (self.has_backlog() && self.flush()) | copied
    }

    /// Whether something waits for room in a transport.
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.protocol.peers.busy.is_empty()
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
