//! Windows in the simulator, where ranks on several nodes mix the three paths, against a plain model.

use std::ptr::null_mut;
use std::rc::Rc;

use fastrand::Rng;
use tutti_core::rma::{Action, Completion, Exposed, Flavor, LockKind, Place, Promises, Window};
use tutti_core::settings::WindowPath;
use tutti_core::sim::{Simulation, near_threshold};
use tutti_core::{Buffer, Class, Comm, Info, Peer};
use tutti_datatype::{Basic, Datatype, Op};

const SEEDS: u64 = 120;
const WORD: Datatype = Datatype::basic(Basic::Uint32);

/// A window of words on one rank.
struct Words {
    window: Rc<Window>,
    comm: Comm,
    len: usize,
    first: *mut u32,
    /// By rank, the displacement of the first word.
    starts: Vec<usize>,
    _own: Vec<u32>,
}

/// The words must outlive the operation that gets this.
fn buffer(words: &mut [u32], count: usize, datatype: &Datatype) -> Buffer {
    // SAFETY: each test keeps its words until the epoch has ended.
    unsafe { Buffer::new(words.as_mut_ptr().cast(), count, datatype) }.unwrap()
}

fn one(word: &mut u32) -> Buffer {
    buffer(std::slice::from_mut(word), 1, &WORD)
}

impl Words {
    async fn new(comm: &Comm, flavor: Flavor, len: usize) -> Self {
        let mut own = vec![0_u32; len];
        let (user, size) = (own.as_mut_ptr().cast::<u8>(), size_of_val(own.as_slice()));
        let base = if flavor == Flavor::Create { user } else { null_mut() };
        // SAFETY: the vector is kept beside the window.
        let window = unsafe { Window::new(comm, Exposed { flavor, base, size, unit: 1 }, &Info::new()).await }.unwrap();
        let (mut first, mut starts) = (window.base(), vec![0; comm.size() as usize]);
        if flavor == Flavor::Dynamic {
            window.attach(user, size).await.unwrap();
            first = user;
            starts = addresses(comm, user as usize).await;
        }
        Self { window, comm: comm.clone(), len, first: first.cast(), starts, _own: own }
    }

    fn local(&self) -> &[u32] {
        // SAFETY: the tests look only when no operation is under way.
        unsafe { std::slice::from_raw_parts(self.first, self.len) }
    }

    async fn perform(&self, action: Action, rank: u32, word: usize, datatype: &Datatype) {
        let displacement = (self.starts[rank as usize] + word * 4) as isize;
        self.window.perform(action, &Place { rank: Peer::Rank(rank), displacement, count: 1, datatype }).await.unwrap();
    }

    async fn barrier(&self) {
        self.comm.collective(tutti_core::coll::Barrier).await.unwrap();
    }
}

/// Every rank's `address`.
async fn addresses(comm: &Comm, address: usize) -> Vec<usize> {
    let mut all = vec![address; comm.size() as usize];
    // SAFETY: every transfer is awaited before its word goes.
    let bytes = |word: *const usize| unsafe { Buffer::bytes(word.cast(), size_of::<usize>()) };
    for (rank, word) in (0..).map(Peer::Rank).zip(&mut all) {
        let send = comm.isend(&bytes(&address), rank, 0, tutti_core::Mode::Standard).unwrap();
        comm.irecv(&bytes(std::ptr::from_mut(word)), rank, Some(0)).unwrap().await;
        send.await;
    }
    all
}

/// Runs `body` on a window of each seed's flavour, layout and paths.
fn simulate<T>(len: fn(u64) -> usize, body: impl AsyncFn(&Words, u64) -> T, check: impl Fn(Vec<T>)) {
    for seed in 0..SEEDS {
        let ranks = if seed % 8 == 7 { near_threshold(&mut Rng::with_seed(seed), 32) } else { 1 + seed as usize % 5 };
        let mut simulation = Simulation::new(seed, ranks as u32);
        if seed % 7 == 0 {
            simulation.settings.window_path = WindowPath::Frames;
        }
        let flavor = [Flavor::Create, Flavor::Allocate, Flavor::Dynamic][seed as usize % 3];
        check(simulation.run(async |rank| {
            let ranks = rank.world().size() as usize;
            let words = Words::new(rank.world(), flavor, len(seed) * ranks).await;
            let outcome = body(&words, seed).await;
            words.window.close().await.unwrap();
            outcome
        }));
    }
}

/// `count` words: in a row, in every second place, or so but backwards. Gives the type and where each word is.
fn some_layout(rng: &mut Rng, count: usize) -> (Datatype, Vec<usize>) {
    let stride = [1, 2, -2][rng.usize(..3)];
    let first = if stride < 0 { 2 * (count as i64 - 1) } else { 0 };
    let vector = Datatype::vector(count as i64, 1, stride, &WORD).unwrap();
    let places = (0..count as i64).map(|index| (first + index * stride) as usize).collect();
    (Datatype::hindexed_block(1, &[first as isize * 4], &vector).unwrap(), places)
}

/// The words of each target that belong to one origin.
fn zone(seed: u64) -> usize {
    if seed.is_multiple_of(11) { 150_000 } else { 3000 }
}

/// Opens or closes an epoch in which all ranks may access all, in one of three ways.
async fn synchronise(words: &Words, way: u8, is_opening: bool) {
    let (window, all) = (&words.window, words.comm.group());
    match (way, is_opening) {
        (0, _) => window.fence(Promises { no_succeed: !is_opening, ..Promises::default() }).await.unwrap(),
        (1, true) => {
            window.post(all).unwrap();
            window.start(all).await.unwrap();
        }
        (1, false) => {
            window.complete().await.unwrap();
            window.wait().await.unwrap();
        }
        (_, true) => {
            words.barrier().await;
            window.lock_all(false).await.unwrap();
        }
        (_, false) => {
            window.unlock_all().await.unwrap();
            words.barrier().await;
        }
    }
}

/// Every rank draws all the ranks' operations and keeps a model of all their memory, but issues only its own.
async fn random_epochs(words: &Words, seed: u64) {
    let (me, size, mut rng) = (words.comm.rank(), words.comm.size(), Rng::with_seed(seed));
    let mut model = vec![vec![0_u32; words.len]; size as usize];
    for _ in 0..4 {
        let (way, mut fetches, mut operands) = (rng.u8(..3), Vec::new(), Vec::new());
        synchronise(words, way, true).await;
        for (origin, target) in (0..size).flat_map(|origin| (0..size).map(move |target| (origin, target))) {
            // Only atomic operations may overlap in an epoch, and they keep their order.
            let is_atomic = rng.bool();
            for _ in 0..if is_atomic { 3 } else { 1 } {
                let most = [4, 200, zone(seed) / 2][rng.usize(..3)];
                let (count, start) = (rng.usize(1..=most), origin as usize * zone(seed));
                let ((theirs, there), (ours, here)) = (some_layout(&mut rng, count), some_layout(&mut rng, count));
                let (fetching, salt) = (rng.bool(), rng.u32(..));
                let op = if is_atomic {
                    [Op::Sum, Op::Replace, Op::NoOp][rng.usize(..3)]
                } else if fetching {
                    Op::NoOp
                } else {
                    Op::Replace
                };
                let mut operand: Vec<_> = (0..2 * count as u32).map(|index| salt ^ index).collect();
                let (mut result, mut expected) = (vec![0; 2 * count], vec![0; 2 * count]);
                for (&here, there) in here.iter().zip(there) {
                    let word = &mut model[target as usize][start + there];
                    expected[here] = if fetching { *word } else { 0 };
                    *word = match op {
                        Op::Sum => word.wrapping_add(operand[here]),
                        Op::Replace => operand[here],
                        _ => *word,
                    };
                }
                if origin == me {
                    let (from, to) = (buffer(&mut operand, 1, &ours), buffer(&mut result, 1, &ours));
                    let action = match (is_atomic, fetching) {
                        (true, _) => Action::accumulate((from, &ours), fetching.then_some(to), &theirs, op).unwrap(),
                        (false, true) => Action::get(to),
                        (false, false) => Action::put(from),
                    };
                    words.perform(action, target, start, &theirs).await;
                    operands.push(operand);
                    fetches.push((result, expected));
                }
            }
        }
        synchronise(words, way, false).await;
        assert!(fetches.iter().all(|(result, expected)| result == expected));
        assert!(words.local() == model[me as usize]);
    }
}

#[test]
fn operations_agree_with_the_model() {
    simulate(zone, random_epochs, drop);
}

#[test]
fn fetch_and_add_and_swap_give_each_ticket_once() {
    let draw = async |words: &Words, _| {
        let (mut tickets, mut unit) = (vec![0; 20], 1);
        words.window.lock_all(false).await.unwrap();
        for ticket in &mut tickets {
            if words.comm.rank().is_multiple_of(2) {
                let add = Action::accumulate((one(&mut unit), &WORD), Some(one(ticket)), &WORD, Op::Sum);
                words.perform(add.unwrap(), 0, 0, &WORD).await;
                continue;
            }
            let mut guess = u32::MAX;
            while guess != *ticket {
                guess = *ticket;
                let mut next = guess + 1;
                let swap = Action::compare_and_swap(one(&mut next), &one(&mut guess), one(ticket), &WORD);
                words.perform(swap.unwrap(), 0, 0, &WORD).await;
                words.window.request(Peer::Rank(0)).await;
            }
        }
        words.window.unlock_all().await.unwrap();
        tickets
    };
    simulate(
        |_| 1,
        draw,
        |tickets| {
            let mut tickets = tickets.concat();
            tickets.sort();
            assert!(tickets.iter().copied().eq(0..tickets.len() as u32));
        },
    );
}

#[test]
fn an_exclusive_lock_keeps_out_readers_and_writers() {
    const ROUNDS: u32 = 10;
    let count = async |words: &Words, _| {
        let (window, last) = (&words.window, words.comm.size() - 1);
        for kind in (0..ROUNDS).flat_map(|_| [LockKind::Exclusive, LockKind::Shared]) {
            window.lock(kind, Peer::Rank(last), false).await.unwrap();
            let mut pair = [0; 2];
            for (index, word) in pair.iter_mut().enumerate() {
                words.perform(Action::get(one(word)), last, index, &WORD).await;
                window.flush(None, Completion::Origin).await.unwrap();
                if kind == LockKind::Exclusive {
                    *word += 1;
                    words.perform(Action::put(one(word)), last, index, &WORD).await;
                    window.flush(Some(Peer::Rank(last)), Completion::Target).await.unwrap();
                }
            }
            window.unlock(Peer::Rank(last)).await.unwrap();
            assert_eq!(pair[0], pair[1]);
        }
        words.barrier().await;
        words.local()[0]
    };
    simulate(|_| 2, count, |counts| assert_eq!(counts.last(), Some(&(ROUNDS * counts.len() as u32))));
}

#[test]
fn a_shared_window_cannot_span_nodes() {
    let mut simulation = Simulation::new(0, 3);
    simulation.nodes = vec![0, 0, 1];
    let exposed = Exposed { flavor: Flavor::Shared, base: null_mut(), size: 8, unit: 1 };
    let classes = simulation.run(async |rank| {
        // SAFETY: no memory of the test is exposed.
        let made = unsafe { Window::new(rank.world(), exposed, &Info::new()).await };
        made.err().map(|error| error.class())
    });
    assert_eq!(classes, [Some(Class::RmaShared); 3]);
}
