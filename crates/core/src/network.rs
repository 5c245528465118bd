//! A process's life on the networks: starting them, meeting other jobs, failing and leaving.

use std::cell::{RefCell, RefMut};
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use tutti_boot::Job;
use tutti_transport::Directory;
use tutti_transport::tcp::{Card, Identity, Reach, Tcp};

use crate::process::Process;
use crate::settings::Transport;
use crate::{Address, Class, Error, Result, Settings};

/// Polls before the first yield. Each is a system call, and a host may hold more ranks than this node knows of.
const SPINS: u32 = 50;

pub(crate) fn no_network(cause: io::Error) -> Error {
    Error::new(Class::Other, format_args!("cannot start the network: {cause}"))
}

pub(crate) fn address_key(process: u32) -> String {
    format!("tutti-address-{process}")
}

/// Asks the launcher for the address of a process, which is done only for those that this one talks to.
pub(crate) fn directory<T: 'static>(
    job: &Rc<RefCell<Job>>,
    read: impl Fn(Vec<u8>) -> Option<T> + 'static,
) -> Directory<T> {
    let job = job.clone();
    Box::new(move |process| {
        let mut job = job.try_borrow_mut().map_err(|_| io::ErrorKind::WouldBlock)?;
        let bytes = job.get(&address_key(process)).map_err(io::Error::other)?;
        read(bytes).ok_or_else(|| io::Error::other("it runs another version of Tutti, or another TUTTI_TRANSPORT"))
    })
}

impl Settings {
    /// Whether the ranks of a node talk to each other as if each had a node of its own.
    pub(crate) fn keeps_apart(&self) -> bool {
        !matches!(self.transport, Transport::Auto | Transport::Shm)
    }

    pub(crate) fn network_timeout(&self) -> Duration {
        Duration::from_secs(self.network_timeout.clamp(1, u32::MAX as usize) as u64)
    }
}

impl Process {
    /// TCP, which starts now if the job has done without.
    fn tcp(&self) -> Result<RefMut<'_, Tcp>> {
        let mut engine = self.engine.borrow_mut();
        if engine.transports.tcp().is_none() {
            let (me, timeout) =
                (Identity { job: self.place.job_key, process: self.place.me }, self.settings.network_timeout());
            let nobody = Box::new(|_| Err(io::ErrorKind::NotFound.into()));
            engine
                .transports
                .add_tcp(Tcp::new(me, self.place.secret, self.place.size, nobody, timeout).map_err(no_network)?);
            self.start_polling_networks();
        }
        Ok(RefMut::map(engine, |engine| engine.transports.tcp().expect("it has just been started")))
    }

    pub(crate) fn start_polling_networks(&self) {
        self.has_network.set(true);
        self.spins.set(SPINS);
        self.rouse();
    }

    #[inline(never)]
    pub(crate) fn poll_networks(&self) -> bool {
        let polled = self.engine.borrow_mut().poll_networks();
        polled.unwrap_or_else(|error| {
            // One write keeps the line whole.
            let _ = io::stderr().write_all(format!("tutti: rank {}: {error}\n", self.place.me).as_bytes());
            self.job.as_ref().expect("a simulated process has no network").borrow_mut().abort(1)
        })
    }

    /// Closes the networks, once all that was sent on them is safe.
    pub(crate) fn leave_networks(&self) {
        if self.has_network.get() {
            self.engine.borrow_mut().transports.leave();
            // Nothing wakes a sleeper when its data is acknowledged.
            while !self.engine.borrow().transports.has_left() {
                if !self.poll_networks() {
                    std::thread::sleep(Duration::from_micros(100));
                }
            }
            self.engine.borrow_mut().transports.close_networks();
            self.has_network.set(false);
        }
    }
}

/// Meeting the processes of other jobs. Two processes can talk once each has added the other's card.
impl Process {
    /// This process's card. From now on it takes calls from as far as `reach`.
    pub(crate) fn card(&self, reach: Reach) -> Result<Card> {
        self.tcp()?.listen(reach, &self.settings.iface).cloned().map_err(no_network)
    }

    /// How far the job's own processes are from each other.
    pub(crate) fn reach(&self) -> Reach {
        self.job.as_ref().map_or(Reach::Machine, |job| reach_of(&job.borrow()))
    }

    /// Whether other machines can call this process.
    pub(crate) fn is_open_to_network(&self) -> bool {
        self.engine.borrow_mut().transports.tcp().is_some_and(|tcp| tcp.reach() == Some(Reach::Network))
    }

    pub(crate) fn is_foreign(&self, address: Address) -> bool {
        self.of(address) >= self.place.size
    }

    pub(crate) fn identity_of(&self, address: Address) -> Identity {
        let (process, mut engine) = (self.of(address), self.engine.borrow_mut());
        engine.transports.tcp().map_or(Identity { job: self.place.job_key, process }, |tcp| tcp.identity_of(process))
    }

    /// The address of the owner of `card`, which is the same whenever it is added. Frames that it sent before are kept.
    pub(crate) fn add_peer(&self, card: Card) -> Result<Address> {
        let process = self.tcp()?.add_peer(card);
        process
            .map(Address)
            .ok_or_else(|| Error::new(Class::Port, "the address names a rank that this job does not have"))
    }

    /// Adds a process that may have ended, in which case calling it is no failure: [`Self::has_left`] tells.
    pub(crate) fn add_doubtful_peer(&self, card: Card) -> Result<u32> {
        let process = self.of(self.add_peer(card)?);
        self.tcp()?.doubt(process);
        Ok(process)
    }

    pub(crate) fn has_left(&self, process: u32) -> bool {
        self.engine.borrow_mut().transports.tcp().is_some_and(|tcp| tcp.is_gone(process))
    }

    /// Closes the connections to the job with this key. It does not block or lose a message, and a later one reconnects.
    pub(crate) fn disconnect_job(&self, job: u64) {
        if let Some(tcp) = self.engine.borrow_mut().transports.tcp() {
            tcp.disconnect(job);
        }
    }
}

pub(crate) fn reach_of(job: &Job) -> Reach {
    if job.is_on_one_machine() { Reach::Machine } else { Reach::Network }
}
