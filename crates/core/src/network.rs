//! A process's life on the networks: starting them, meeting other jobs, failing and leaving.

use std::cell::{RefCell, RefMut};
use std::fmt::Display;
use std::hash::BuildHasher;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use tutti_boot::Job;
use tutti_sys::machine::{Machine, NetworkCard};
use tutti_transport::ofi::{Ofi, Options};
use tutti_transport::tcp::{Card, Identity, Reach, Tcp};
use tutti_transport::{Directory, ProcessId};

use crate::comm::{CONTEXTS_PER_COMM, Channel};
use crate::rank_state::RankState;
use crate::settings::{Switch, Transport};
use crate::{Address, Class, Error, Result, Settings};

/// Polls before the first yield. Each is a system call, so this many take some hundreds of microseconds.
const SPINS: u32 = 1000;
/// The same where other jobs, or other pretend hosts, may need the core: this node cannot count their ranks.
const WARY_SPINS: u32 = 20;

fn no_network(cause: impl Display) -> Error {
    Error::new(Class::Other, format_args!("cannot start the network: {cause}"))
}

fn address_key(job: &Job, network: Transport, process: u32) -> String {
    format!("tutti-{network}-{}-{process}", job.round())
}

/// Asks the launcher for the address of a process, which is done only for those that this one talks to.
fn directory<T: 'static>(job: &Rc<RefCell<Job>>, network: Transport, read: fn(Vec<u8>) -> Option<T>) -> Directory<T> {
    let job = job.clone();
    Box::new(move |process| {
        let mut job = job.try_borrow_mut().map_err(|_| io::ErrorKind::WouldBlock)?;
        let key = address_key(&job, network, process);
        let bytes = job.get(process, &key).map_err(|error| match error {
            // A session does not wait for the other processes to join.
            tutti_boot::Error::MissingKey(_) if job.has_own_launcher() => io::ErrorKind::WouldBlock.into(),
            error => io::Error::other(error),
        })?;
        read(bytes).ok_or_else(|| io::Error::other("it runs another version of Tutti"))
    })
}

/// An RDMA card that is up, or that does not say.
pub(crate) fn idle_card(machine: &Machine) -> Option<String> {
    let is_up = |card: &NetworkCard| card.speed > 0 || card.name.starts_with("cxi");
    machine.network_cards().into_iter().find(|card| card.is_rdma && is_up(card)).map(|card| card.name)
}

/// The networks between a job's own processes, while it starts.
pub(crate) struct Networks {
    tcp: Option<Tcp>,
    ofi: io::Result<Ofi>,
    reach: Reach,
    /// Why a faster network than the chosen one is not used.
    warning: Option<String>,
}

impl Networks {
    /// Opens those that the job may need, and puts their addresses in its store. `job` is borrowed from `shared`.
    pub fn open(
        job: &mut Job,
        shared: &Rc<RefCell<Job>>,
        settings: &Settings,
        (machine, member): (&Machine, usize),
    ) -> Result<Self> {
        let mut networks = Self {
            tcp: None,
            ofi: Err(io::Error::other("it has another TUTTI_TRANSPORT")),
            reach: reach_of(job),
            warning: None,
        };
        let (me, size, reach, wish) = (job.rank(), job.size(), networks.reach, settings.transport);
        if size == 1 || job.nodes().node_count() == 1 && !settings.keeps_apart() {
            return Ok(networks);
        }
        if let Some(options) = settings.fabric_options(reach, machine, member) {
            networks.ofi = Ofi::new(me, size, directory(shared, Transport::Ofi, Some), &options);
            networks.warning = match &networks.ofi {
                Ok(ofi) => ofi
                    .passed_over
                    .first()
                    .map(|cause| format!("using {}, since libfabric cannot open {cause}", ofi.offer().stack)),
                Err(cause) => {
                    idle_card(machine).map(|card| format!("using TCP and not the card {card}, since {cause}"))
                }
            };
        }
        match &networks.ofi {
            Ok(ofi) => job.put(&address_key(job, Transport::Ofi, me), &ofi.name().map_err(no_network)?)?,
            Err(cause) if wish == Transport::Ofi => return Err(no_network(cause)),
            Err(_) => {}
        }
        if wish != Transport::Ofi {
            let cards = directory(shared, Transport::Tcp, |bytes| Card::from_bytes(&bytes));
            let tcp = Tcp::new(Identity { job: 0, process: me }, [0; 16], size, cards, settings.network_timeout());
            let card = networks.tcp.insert(tcp.map_err(no_network)?).listen(reach, &settings.iface);
            job.put(&address_key(job, Transport::Tcp, me), &card.map_err(no_network)?.to_bytes())?;
        }
        Ok(networks)
    }

    /// Tells providers apart, and is 0 if there is none.
    pub fn fabric(&self) -> u16 {
        self.ofi.as_ref().map_or(0, |ofi| FxBuildHasher.hash_one(&ofi.offer().stack) as u16 | 1)
    }

    /// The job uses the `fabric` of the process that decides, if that has one.
    pub fn hand_to(self, rank_state: &RankState, decider: u32, fabric: u16) -> Result<()> {
        let (mut engine, place) = (rank_state.engine.borrow_mut(), &rank_state.place);
        let networks = engine.networks();
        if let Some(warning) = self.warning.as_ref().filter(|_| place.me == decider) {
            eprintln!("tutti: warning: {warning}; TUTTI_TRANSPORT=tcp chooses TCP without this warning");
        }
        if fabric != 0 {
            let advice = "set TUTTI_TRANSPORT=tcp to do without";
            let refused = |cause: &dyn Display| {
                no_network(format!("rank {decider} uses libfabric, but this rank cannot: {cause}; {advice}"))
            };
            let (is_alike, mut ofi) = (self.fabric() == fabric, self.ofi.map_err(|cause| refused(&cause))?);
            if !is_alike {
                return Err(refused(&format_args!("its provider {} is another", ofi.offer().stack)));
            }
            ofi.join_job(place.secret);
            networks.add_fabric(ofi);
        } else if let Some(mut tcp) = self.tcp {
            tcp.join_job(place.job_key, place.secret);
            networks.add_tcp(tcp.with_eager_limit(rank_state.settings.tcp_eager_limit));
        } else {
            return Ok(());
        }
        networks.includes_neighbours = rank_state.settings.keeps_apart();
        let shares_cores = self.reach == Reach::Machine && place.nodes.node_count() > 1;
        rank_state.start_polling_networks(if shares_cores { WARY_SPINS } else { SPINS });
        Ok(())
    }
}

impl Settings {
    /// Whether the ranks of a node talk to each other as if each had a node of its own.
    pub(crate) fn keeps_apart(&self) -> bool {
        !matches!(self.transport, Transport::Auto | Transport::Shm)
    }

    /// What to ask of libfabric, if it is to be tried.
    pub(crate) fn fabric_options<'a>(
        &'a self,
        reach: Reach,
        machine: &'a Machine,
        member: usize,
    ) -> Option<Options<'a>> {
        // Only TCP outlives a peer.
        let only_fast =
            self.transport == Transport::Auto && reach == Reach::Network && self.fault_tolerance == Switch::Off;
        let (interfaces, is_strict, timeout) = (&*self.iface, self.ofi_strict == Switch::On, self.network_timeout());
        (only_fast || self.transport == Transport::Ofi).then_some(Options {
            reach,
            interfaces,
            only_fast,
            is_strict,
            machine,
            member,
            timeout,
        })
    }

    fn network_timeout(&self) -> Duration {
        Duration::from_secs(self.network_timeout.clamp(1, u32::MAX as usize) as u64)
    }
}

impl RankState {
    /// TCP, which starts now if the job has done without.
    fn tcp(&self) -> Result<RefMut<'_, Tcp>> {
        if self.carrier.is_some() {
            crate::fail!(Other, "fine-grain ranks cannot spawn or meet other jobs: leave out -nfg");
        }
        let mut engine = self.engine.borrow_mut();
        if engine.networks().tcp().is_none() {
            let (me, timeout) =
                (Identity { job: self.place.job_key, process: self.place.me }, self.settings.network_timeout());
            let nobody = Box::new(|_| Err(io::ErrorKind::NotFound.into()));
            let tcp = Tcp::new(me, self.place.secret, self.place.size, nobody, timeout).map_err(no_network)?;
            engine.networks().add_tcp(tcp.with_eager_limit(self.settings.tcp_eager_limit));
        }
        self.watch.knows_other_jobs.set(true);
        self.start_polling_networks(WARY_SPINS);
        Ok(RefMut::map(engine, |engine| engine.networks().tcp().expect("it has just been started")))
    }

    fn start_polling_networks(&self, spins: u32) {
        self.has_network.set(true);
        self.process().set_spins(spins);
        self.process().rouse();
    }

    #[inline(never)]
    pub(crate) fn poll_networks(&self) -> bool {
        let polled = self.engine.borrow_mut().poll_networks();
        polled.unwrap_or_else(|error| self.die(error))
    }

    fn poll_until_left(&self) {
        // Nothing wakes a sleeper when its data is acknowledged.
        while !self.engine.borrow_mut().networks().has_left() {
            if !self.poll_networks() {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
    }

    /// A provider may drop data on closing, and `ofi_rxm` may crash if any arrives then. So the job meets twice: when every
    /// rank has all that it needs, and when the last credits and receipts have landed.
    fn leave_fabric(&self, job: &mut Job) -> Result<()> {
        let nap_unless = |has_moved: bool| std::thread::sleep(Duration::from_micros(if has_moved { 0 } else { 100 }));
        job.fence_with(|| nap_unless(self.poll_networks() | self.engine.borrow_mut().progress()))?;
        self.engine.borrow_mut().networks().fabric().into_iter().for_each(|fabric| fabric.fall_silent());
        // A peer that has gone ahead and closed is no failure now.
        let drain = || self.engine.borrow_mut().poll_networks().unwrap_or(false);
        job.fence_with(|| nap_unless(drain()))?;
        while drain() {}
        Ok(())
    }

    /// Makes it safe for this process to end with no further call, or to go on. Returns false if libfabric prevents that.
    pub(crate) fn rest_networks(&self) -> bool {
        let can_rest = !self.engine.borrow_mut().networks().has_fabric();
        if can_rest {
            self.engine.borrow_mut().networks().tcp().map(Tcp::rest);
            self.poll_until_left();
        }
        can_rest
    }

    /// Whether some process of this job is reached over a network.
    pub(crate) fn has_far_ranks(&self) -> bool {
        self.place.size > 1 && (self.place.nodes.node_count() > 1 || self.settings.keeps_apart())
    }

    /// Leaves the networks, once all that was sent on them is safe. A session may yet follow, so the job's own stays
    /// open if it can: that takes a launcher which still gives addresses.
    pub(crate) fn leave_networks(&self) -> Result<()> {
        if self.has_far_ranks() && self.process().job().is_some_and(|job| job.borrow().has_own_launcher()) {
            self.engine.borrow_mut().networks().tcp().map(Tcp::leave_other_jobs);
            if self.rest_networks() {
                return Ok(());
            }
        }
        if self.has_network.get() {
            self.engine.borrow_mut().networks().leave();
            self.poll_until_left();
            if let Some(job) = self.process().job().filter(|_| self.engine.borrow_mut().networks().has_fabric()) {
                self.leave_fabric(&mut job.borrow_mut())?;
            }
            self.engine.borrow_mut().networks().close();
            self.has_network.set(false);
        }
        Ok(())
    }
}

/// Meeting the processes of other jobs. Two processes can talk once each has added the other's card.
impl RankState {
    /// This process's card. From now on it takes calls from as far as `reach`.
    pub(crate) fn card(&self, reach: Reach) -> Result<Card> {
        self.tcp()?.listen(reach, &self.settings.iface).cloned().map_err(no_network)
    }

    /// How far the job's own processes are from each other.
    pub(crate) fn reach(&self) -> Reach {
        self.process().job().map_or(Reach::Machine, |job| reach_of(&job.borrow()))
    }

    /// Whether other machines can call this process.
    pub(crate) fn is_open_to_network(&self) -> bool {
        self.engine.borrow_mut().networks().tcp().is_some_and(|tcp| tcp.reach() == Some(Reach::Network))
    }

    pub(crate) fn is_foreign(&self, address: Address) -> bool {
        self.of(address).0 >= self.place.size
    }

    pub(crate) fn identity_of(&self, address: Address) -> Identity {
        let (process, mut engine) = (self.of(address), self.engine.borrow_mut());
        engine
            .networks()
            .tcp()
            .map_or(Identity { job: self.place.job_key, process: process.0 }, |tcp| tcp.identity_of(process))
    }

    /// The address of the owner of `card`, which is the same whenever it is added. Frames that it sent before are kept.
    pub(crate) fn add_peer(&self, card: Card) -> Result<Address> {
        let process = self.tcp()?.add_peer(card);
        process
            .map(|process| Address(process.0))
            .ok_or_else(|| Error::new(Class::Port, "the address names a rank that this job does not have"))
    }

    /// Adds a process that may have ended, in which case calling it is no failure: [`Self::has_left`] tells.
    pub(crate) fn add_doubtful_peer(&self, card: Card) -> Result<ProcessId> {
        let process = self.of(self.add_peer(card)?);
        self.tcp()?.doubt(process);
        Ok(process)
    }

    pub(crate) fn has_left(&self, process: ProcessId) -> bool {
        self.engine.borrow_mut().networks().tcp().is_some_and(|tcp| tcp.is_gone(process))
    }

    /// Notes that this process has a communicator with the job that has this key.
    pub(crate) fn connect_job(&self, other: u64) {
        if other != self.place.job_key {
            self.process().report_connection(self.place.job_key, other, true);
        }
    }

    /// Closes the connections to the job with this key. It does not block or lose a message, and a later one reconnects.
    pub(crate) fn disconnect_job(&self, job: u64) {
        if let Some(tcp) = self.engine.borrow_mut().networks().tcp() {
            tcp.disconnect(job);
        }
        self.process().report_connection(self.place.job_key, job, false);
    }

    /// Whether a process that `counts`, and has not left, still needs this one for a message of the user's.
    pub(crate) fn is_needed_by(&self, counts: impl Fn(ProcessId) -> bool) -> bool {
        let is_users = |context: u64| context % CONTEXTS_PER_COMM == Channel::PointToPoint as u64;
        let partners = self.engine.borrow_mut().unfinished_with(is_users);
        let mut waiting = partners.into_iter().filter(|&process| counts(process) && !self.has_left(process));
        let first = waiting.next();
        if let Some(process) = first.filter(|process| process.0 >= self.place.size) {
            self.engine.borrow_mut().networks().tcp().into_iter().for_each(|tcp| tcp.keep_in_touch(process));
        }
        first.is_some()
    }
}

fn reach_of(job: &Job) -> Reach {
    if job.is_on_one_machine() { Reach::Machine } else { Reach::Network }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::engine::{Envelope, Key};
    use crate::{Buffer, Gate, Joining, Rank};

    #[test]
    fn jobs_that_began_without_a_network_meet_part_and_meet_again() {
        let gate = Box::leak(Box::new(Gate::new()));
        let _inside = gate.enter();
        let ranks = [(); 2].map(|()| Rank::start(gate, Settings::default(), Joining::Together).unwrap());
        assert!(!ranks[0].rank_state.has_network.get());
        let cards = ranks.each_ref().map(|rank| rank.rank_state.card(rank.rank_state.reach()).unwrap());
        assert!(cards[0].addresses.iter().all(|address| address.ip().is_loopback()));
        // In the first round, the receiver has not heard of the sender.
        for (from, to, len) in [(0, 1, 100), (1, 0, 5 << 20), (0, 1, 100_000)] {
            let address = ranks[from].rank_state.add_peer(Card::from_bytes(&cards[to].to_bytes()).unwrap()).unwrap();
            assert_eq!(address, Address(1));
            let (sent, mut received) = (Vec::from_iter((0..len).map(|at| (at % 251) as u8)), vec![0; len]);
            // SAFETY: both vectors outlast the transfers.
            let buffers = unsafe { [Buffer::bytes(sent.as_ptr(), len), Buffer::bytes(received.as_mut_ptr(), len)] };
            let engine = |index: usize| ranks[index].rank_state.engine.borrow_mut();
            let send =
                engine(from).send(ProcessId(1), Envelope { context: 8, source: 0, tag: 0 }, &buffers[0], true).unwrap();
            let (receive, start) = (engine(to).receive(8, Key::exact(0, 0), &buffers[1]), Instant::now());
            while !(engine(from).transfers()[send].is_complete() && engine(to).transfers()[receive].is_complete()) {
                assert!(start.elapsed().as_secs() < 60);
                ranks.iter().for_each(Rank::poll);
            }
            assert!(sent == received);
            ranks[from].rank_state.disconnect_job(cards[to].identity.job);
        }
        ranks.iter().for_each(|rank| rank.leave().unwrap());
    }
}
