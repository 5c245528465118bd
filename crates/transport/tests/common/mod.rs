//! Processes that live in one thread, and frames whose bytes can be checked.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tutti_transport::Port;
use tutti_transport::shm::{Arena, Geometry, Shm};
use tutti_transport::tcp::{Card, Identity, Reach, Tcp};
use tutti_transport::{Header, MIN_GRANT, ProcessId, Receiver, Room, Transports};

/// A frame's sender, serial number and length.
pub type Frame = (u32, u32, usize);

/// A serial number that every receiver calls malformed.
pub const NONSENSE: u32 = u32::MAX;

fn payload(serial: u32, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::with_seed(serial.into()).fill(&mut bytes);
    bytes
}

/// Checks frames and lists them.
#[derive(Default)]
pub struct Inbox {
    pub frames: Vec<Frame>,
}

impl Receiver for Inbox {
    fn receive(&mut self, ProcessId(from): ProcessId, header: &Header, bytes: &[u8]) -> bool {
        assert!(*header == [header[0]; 7] && bytes == payload(header[0], bytes.len()));
        self.frames.extend((header[0] != NONSENSE).then_some((from, header[0], bytes.len())));
        header[0] != NONSENSE
    }

    fn place(&mut self, _: ProcessId, _: &Header, _: usize) -> Option<*mut u8> {
        None
    }

    fn landed(&mut self, _: ProcessId, _: &Header, _: usize) {
        unreachable!("no place was given");
    }

    fn read_ended(&mut self, _: u32, _: bool) {
        unreachable!("no read was started");
    }
}

pub struct End {
    pub transports: Transports,
    pub inbox: Inbox,
}

impl End {
    pub fn on_node(arena: &Rc<Arena>, processes: &[u32], me: u32, port: Option<Box<dyn Port>>) -> Self {
        // SAFETY: the callers attach each process once.
        let shm =
            unsafe { Shm::attach(arena.clone(), processes, me, tutti_sys::machine::Machine::Real, false) }.unwrap();
        Self { transports: Transports::new(shm, port), inbox: Inbox::default() }
    }

    pub fn alone(me: u32, port: Option<Box<dyn Port>>) -> Self {
        Self::on_node(&Rc::new(Arena::create(Geometry::for_members(1)).unwrap().0), &[me], me, port)
    }

    /// Sends the frame that an inbox expects for this serial number. Returns the grant.
    pub fn give(&mut self, to: u32, serial: u32, len: usize) -> Option<usize> {
        // SAFETY: the transport gives room for that many bytes.
        let fill = |room: Room| unsafe { room.at.copy_from(payload(serial, room.len).as_ptr(), room.len) };
        let granted = self.transports.send(self.transports.route(ProcessId(to)), [serial; 7], len, fill)?;
        assert!((len.min(MIN_GRANT)..=len).contains(&granted), "{granted} bytes granted of {len}");
        Some(granted)
    }

    pub fn poll(&mut self) -> io::Result<bool> {
        let near = self.transports.poll(|from, header, bytes, _| {
            assert!(self.inbox.receive(from, header, bytes));
            true
        });
        Ok(self.transports.poll_networks(&mut self.inbox)? || near)
    }
}

/// Repeats `step` until it says so, or fails the test after a time that only a hang takes.
#[track_caller]
pub fn until(mut step: impl FnMut() -> bool) {
    let start = Instant::now();
    while !step() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::yield_now();
    }
}

/// Polls the whole job until it takes a frame.
#[track_caller]
pub fn insist(job: &mut [End], from: usize, to: u32, serial: u32, len: usize) {
    until(|| {
        poll_all(job);
        job[from].give(to, serial, len).is_some()
    });
}

pub fn poll_all(job: &mut [End]) {
    for end in job {
        end.poll().unwrap();
    }
}

/// A job whose processes listen on every address of the loopback interface, and the cards that they look up.
pub fn over_tcp(key: u64, size: u32) -> (Vec<End>, Rc<RefCell<Vec<Card>>>) {
    let cards = Rc::new(RefCell::new(Vec::<Card>::new()));
    let end = |process| {
        let (known, mut end) = (cards.clone(), End::alone(process, None));
        let directory = Box::new(move |process| Ok(known.borrow()[process as usize].clone()));
        let (me, secret) = (Identity { job: key, process }, [key as u8; 16]);
        let mut tcp = Tcp::new(me, secret, size, directory, Duration::from_secs(4)).unwrap();
        cards.borrow_mut().push(tcp.listen(Reach::Machine, "lo").unwrap().clone());
        end.transports.networks().add_tcp(tcp);
        end
    };
    ((0..size).map(end).collect(), cards)
}
