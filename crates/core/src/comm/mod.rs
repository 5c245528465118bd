//! Communicators.

mod create;
mod hardware;
mod inter;
pub(crate) mod line;
mod meet;
mod registry;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use tutti_sys::sites::Site;

pub use hardware::hardware_resources;
pub(crate) use inter::checked_rank;
pub(crate) use registry::Registry;

use crate::engine::{Envelope, ProcessId};
use crate::rank_state::RankState;
use crate::session::{MEMORY_KINDS_KEY, Session};
use crate::topo::Topology;
use crate::{Address, Group, Info, Likeness, Result, SendBuffer, coll, fail, fault};

/// The kinds of traffic on a communicator. Each has a context of its own, so they never match each other.
#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub(crate) enum Channel {
    PointToPoint,
    Collective,
    /// Calls that only some members make, told apart by the user's tag.
    Subgroup,
    /// The same, told apart by a string tag.
    Named,
    /// Between the leaders of two groups that make an intercommunicator.
    Bridge,
    /// What the origins of a window ask of its targets.
    Orders,
    /// Pairs partitioned sends with their receives.
    Partitioned,
}

/// A communicator's channels, and then those of the local side of an intercommunicator.
pub(crate) const CONTEXTS_PER_COMM: u64 = 16;
const LOCAL_SIDE: u64 = CONTEXTS_PER_COMM / 2;

/// The standard's hints for communicators. They promise things that Tutti has no need of.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];
/// A promise to use only these kinds of memory.
const ASSERTED_MEMORY_KINDS: &str = "mpi_assert_memory_alloc_kinds";

#[derive(Clone)]
pub struct Comm(Rc<Inner>);

struct Inner {
    rank_state: Rc<RankState>,
    /// A nonblocking duplicate learns it after it has been handed out.
    context: Cell<u64>,
    group: Group,
    /// The ranks that messages go to: the remote group, or else `group`.
    peers: Group,
    is_inter: bool,
    checks_messages: Cell<bool>,
    rank: u32,
    collectives: coll::State,
    faults: fault::State,
    /// Its place in the rank's registry.
    place: usize,
    /// What reports call it, if it has been named.
    label: RefCell<String>,
    /// Where the program made it.
    origin: Cell<Option<Site>>,
    local_side: OnceCell<Comm>,
    own_buffer: OnceCell<SendBuffer>,
    outer_buffer: SendBuffer,
    /// Empty in the world model.
    session: OnceCell<Rc<Session>>,
    hints: RefCell<Info>,
    topology: OnceCell<Rc<Topology>>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.rank_state.comms.remove(self.place);
        self.collectives.close(&self.rank_state);
        let channels = <Channel as strum::VariantArray>::VARIANTS;
        self.rank_state.engine.borrow_mut().close(channels.iter().map(|&channel| self.context.get() + channel as u64));
    }
}

impl Comm {
    /// A rank's first communicator, from which all its others derive.
    pub(crate) fn first(rank_state: Rc<RankState>, context: u64, group: Group, me: Address) -> Self {
        let outer_buffer = SendBuffer::new(&rank_state);
        Self::new(rank_state, context, group, None, me, outer_buffer)
    }

    /// A communicator of this rank with another context and other members.
    pub(crate) fn derive(&self, context: u64, group: Group, remote: Option<Group>) -> Self {
        let rank_state = &self.0.rank_state;
        let (group, remote) = (rank_state.share(group), remote.map(|remote| rank_state.share(remote)));
        let comm = Self::new(rank_state.clone(), context, group, remote, self.address(), self.0.outer_buffer.clone());
        comm.set_session(self.session());
        comm
    }

    fn new(
        rank_state: Rc<RankState>,
        context: u64,
        group: Group,
        remote: Option<Group>,
        me: Address,
        outer_buffer: SendBuffer,
    ) -> Self {
        let comm = Self(Rc::new_cyclic(|this| Inner {
            place: rank_state.comms.add(this),
            checks_messages: Cell::new(rank_state.is_checking()),
            rank_state,
            faults: fault::State::default(),
            label: RefCell::default(),
            origin: Cell::new(None),
            context: Cell::new(context),
            rank: group.rank_of(me).expect("a rank is in its own communicators"),
            is_inter: remote.is_some(),
            peers: remote.unwrap_or_else(|| group.clone()),
            group,
            collectives: coll::State::new(),
            local_side: OnceCell::new(),
            own_buffer: OnceCell::new(),
            outer_buffer,
            session: OnceCell::new(),
            hints: RefCell::default(),
            topology: OnceCell::new(),
        }));
        comm.review_trouble();
        comm
    }

    #[inline(always)]
    pub fn rank(&self) -> u32 {
        self.0.rank
    }

    /// The size of the local group.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.0.group.size()
    }

    #[inline(always)]
    pub fn is_inter(&self) -> bool {
        self.0.is_inter
    }

    pub fn group(&self) -> &Group {
        &self.0.group
    }

    /// The ranks that messages go to: the remote group of an intercommunicator, or else the group.
    #[inline(always)]
    pub fn peers(&self) -> &Group {
        &self.0.peers
    }

    pub fn remote_group(&self) -> Result<&Group> {
        if !self.is_inter() {
            fail!(Comm, "comm is not an intercommunicator");
        }
        Ok(self.peers())
    }

    pub(crate) fn require_intra(&self) -> Result<()> {
        if self.is_inter() {
            fail!(Comm, "comm is an intercommunicator, which this call does not take");
        }
        Ok(())
    }

    pub fn compare(&self, other: &Self) -> Likeness {
        if Rc::ptr_eq(&self.0, &other.0) {
            Likeness::Identical
        } else if self.is_inter() != other.is_inter() {
            Likeness::Unequal
        } else {
            self.group().compare(other.group()).max(self.peers().compare(other.peers())).max(Likeness::Congruent)
        }
    }

    /// Takes the hints that it knows from `info`.
    pub fn set_hints(&self, info: &Info) {
        for key in ASSERTIONS {
            if let Some(value) = info.flag(key) {
                self.0.hints.borrow_mut().set(key, &value.to_string());
            }
        }
        if let Some(kinds) = info
            .get(ASSERTED_MEMORY_KINDS)
            .filter(|kinds| kinds.split(',').all(|kind| self.rank_state().settings.is_memory_kind(kind)))
        {
            self.0.hints.borrow_mut().set(ASSERTED_MEMORY_KINDS, kinds);
        }
    }

    pub fn hints(&self) -> Info {
        let mut hints = Info::new();
        for key in ASSERTIONS {
            hints.set(key, self.0.hints.borrow().get(key).unwrap_or("false"));
        }
        hints.set(MEMORY_KINDS_KEY, self.memory_kinds());
        self.0.hints.borrow().get(ASSERTED_MEMORY_KINDS).inspect(|kinds| hints.set(ASSERTED_MEMORY_KINDS, kinds));
        hints
    }

    /// Whether `TUTTI_CHECK` applies to its sends and receives.
    #[inline(always)]
    pub(crate) fn checks_messages(&self) -> bool {
        self.0.checks_messages.get()
    }

    /// For a communicator on which only the library sends, and by its own rules.
    pub fn stop_checking_messages(&self) {
        self.0.checks_messages.set(false);
    }

    pub fn set_label(&self, label: &str) {
        self.0.label.replace(label.into());
        self.trace_label();
    }

    pub(crate) fn label(&self) -> String {
        let (given, rank_state) = (self.0.label.borrow(), self.rank_state());
        let is_foreign =
            |group: &Group| group.sequence().strides().any(|(first, ..)| rank_state.is_foreign(Address(first)));
        if !given.is_empty() {
            given.clone()
        } else if is_foreign(self.group()) || is_foreign(self.peers()) {
            "a communicator with another job".into()
        } else if self.is_inter() {
            format!("the communicator between ranks {} and {}", self.group().sequence(), self.peers().sequence())
        } else {
            format!("the communicator of rank{} {}", if self.size() > 1 { "s" } else { "" }, self.group().sequence())
        }
    }

    /// For a communicator that the current call is about to give the program.
    pub fn note_origin(&self) {
        self.trace_label();
        if self.rank_state().carrier.is_none() && tutti_boot::stack::is_wanted() {
            self.0.origin.set(self.rank_state().watch.sites.borrow_mut().here(self.rank_state().gate.call()));
        }
    }

    pub(crate) fn origin(&self) -> Option<Site> {
        self.0.origin.get()
    }

    /// The kinds of memory that this communicator, and what is made from it, can use.
    pub fn memory_kinds(&self) -> &str {
        self.session().map_or(self.rank_state().settings.memory_kinds(), |session| &session.memory_kinds)
    }

    pub fn session(&self) -> Option<&Rc<Session>> {
        self.0.session.get()
    }

    /// For a communicator that has just been made.
    pub fn set_session(&self, session: Option<&Rc<Session>>) {
        session.inspect(|&session| _ = self.0.session.set(session.clone()));
    }

    #[inline]
    pub fn topology(&self) -> Option<&Rc<Topology>> {
        self.0.topology.get()
    }

    /// For a communicator that has just been made.
    pub(crate) fn set_topology(&self, topology: Rc<Topology>) {
        self.0.topology.get_or_init(|| topology);
    }

    /// This communicator's own buffer for buffered sends.
    pub fn send_buffer(&self) -> &SendBuffer {
        self.0.own_buffer.get_or_init(|| SendBuffer::new(&self.0.rank_state))
    }

    pub(crate) fn outer_buffer(&self) -> &SendBuffer {
        &self.0.outer_buffer
    }

    /// The buffer that a buffered send on this communicator uses.
    pub(crate) fn buffer_in_use(&self) -> &SendBuffer {
        let nearer = [self.0.own_buffer.get(), self.session().map(|session| &session.buffer)];
        nearer.into_iter().flatten().find(|buffer| buffer.is_attached()).unwrap_or(&self.0.outer_buffer)
    }

    pub(crate) fn local_collective_context(&self) -> u64 {
        self.context(Channel::Collective) + LOCAL_SIDE
    }

    pub(crate) fn faults(&self) -> &fault::State {
        &self.0.faults
    }

    /// Another intracommunicator of the local group, which takes no call to make.
    pub(crate) fn local_side(&self) -> &Self {
        self.0.local_side.get_or_init(|| self.derive(self.0.context.get() + LOCAL_SIDE, self.group().clone(), None))
    }

    pub(crate) fn address(&self) -> Address {
        self.group().address(self.rank())
    }

    #[inline(always)]
    pub(crate) fn rank_state(&self) -> &Rc<RankState> {
        &self.0.rank_state
    }

    /// The process of one of the [`Self::peers`].
    #[inline(always)]
    pub(crate) fn process_of(&self, peer: u32) -> ProcessId {
        self.0.rank_state.of(self.peers().address(peer))
    }

    #[inline(always)]
    pub(crate) fn collectives(&self) -> &coll::State {
        &self.0.collectives
    }

    #[inline(always)]
    pub(crate) fn context(&self, channel: Channel) -> u64 {
        self.0.context.get() + channel as u64
    }

    /// What the trace knows it by.
    #[inline(always)]
    pub(crate) fn id(&self) -> u64 {
        self.context(Channel::PointToPoint)
    }

    /// The envelope of a message from this rank.
    #[inline(always)]
    pub(crate) fn envelope(&self, channel: Channel, tag: i32) -> Envelope {
        Envelope { context: self.context(channel), source: self.rank(), tag }
    }
}
