//! Random views of random jobs, through every policy and every way of independent access, against a plain model.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use fastrand::Rng;
use tutti_core::sim::{Simulation, near_threshold};
use tutti_core::topo::Grid;
use tutti_core::{Class, Comm, Info};
use tutti_datatype::{Basic, Datatype};
use tutti_io::{Data, Direction, File, Mode, Position, Representation, ViewSpec};

const POLICIES: [&str; 6] = ["automatic", "two_phase", "dynamic_gen2", "dynamic", "static", "individual"];
const UNTOUCHED: u8 = 0xee;

/// What every writer puts at an offset, so that ranks which overlap agree.
fn byte_at(offset: usize) -> u8 {
    (offset % 233) as u8
}

/// One rank's access. The model is `offsets`, which is worked out without the datatype.
struct Part {
    displacement: usize,
    filetype: Datatype,
    start: usize,
    offsets: Vec<usize>,
    /// The distance between its bytes in memory.
    step: usize,
}

impl Part {
    /// It has `blocks` of every `period` bytes.
    fn new(rng: &mut Rng, displacement: usize, blocks: &[Range<usize>], period: usize, periods: usize) -> Self {
        let (lens, places): (Vec<_>, Vec<_>) =
            blocks.iter().map(|block| (block.len() as i64, block.start as isize)).unzip();
        let one =
            Datatype::resized(0, period as isize, &Datatype::hindexed(&lens, &places, &Basic::Byte.into()).unwrap());
        let filetype = Datatype::contiguous(rng.i64(1..=40), &one.unwrap()).unwrap();
        let of_period = |index| blocks.iter().cloned().flatten().map(move |at| displacement + index * period + at);
        let all: Vec<_> = (0..periods).flat_map(of_period).collect();
        let start = if rng.bool() { 0 } else { rng.usize(..=all.len()) };
        let end = if rng.bool() { all.len() } else { rng.usize(start..=all.len()) };
        Self { displacement, filetype, start, offsets: all[start..end].to_vec(), step: rng.usize(1..=2) }
    }

    fn memory(&self, byte: impl Fn(usize) -> u8) -> Vec<u8> {
        self.offsets.iter().flat_map(|&at| [byte(at), UNTOUCHED].into_iter().take(self.step)).collect()
    }

    /// # Safety
    /// `memory` is from [`Self::memory`], and outlives the access.
    unsafe fn data(&self, direction: Direction, memory: &mut [u8]) -> Data {
        let datatype = Datatype::resized(0, self.step as isize, &Basic::Byte.into()).unwrap();
        // SAFETY: the caller's promise.
        unsafe { Data::new(direction, memory.as_mut_ptr(), self.offsets.len(), &datatype) }.unwrap()
    }

    async fn open(&self, comm: &Comm, path: &Path, hints: &Info) -> Rc<File> {
        let file = File::open(comm, Ok((path, Mode::READ_WRITE, hints))).await.unwrap();
        let (etype, filetype, representation) = (Basic::Byte.into(), self.filetype.clone(), Representation::Native);
        let view = ViewSpec { displacement: Some(self.displacement as i64), etype, filetype, representation };
        file.set_view(Ok((view, Info::new()))).await.unwrap();
        file
    }
}

/// Deals out the blocks of a period. Some go to nobody, some to two ranks, and some ranks get none.
fn parts(rng: &mut Rng, ranks: usize) -> Vec<Part> {
    let (mut blocks, mut period, longest) = (vec![Vec::new(); ranks], 0, [3, 40, 700][rng.usize(..3)]);
    let has_holes = rng.bool();
    for _ in 0..rng.usize(1..12) {
        let block = period..period + rng.usize(1..=longest);
        let owners = rng.choose_multiple(0..ranks, if has_holes { period % 3 } else { 1 });
        owners.into_iter().for_each(|owner| blocks[owner].push(block.clone()));
        period = block.end;
    }
    let periods = rng.usize(1..=(30_000 / period).min(200));
    let (origin, apart) = ([0, 4091, (2 << 20) - 1000][rng.usize(..3)], [0, 0, 0, 7, 9000][rng.usize(..5)]);
    (blocks.iter().zip(0..))
        .map(|(blocks, rank)| Part::new(rng, origin + rank * apart, blocks, period, periods))
        .collect()
}

fn hints(rng: &mut Rng, policy: &str) -> Info {
    const SIZES: &[&str] = &["", "100", "512", "4096"];
    const SWITCHES: &[&str] = &["automatic", "automatic", "enable", "disable"];
    let mut hints = Info::new();
    hints.set("tutti_cb_policy", policy);
    for (keys, values) in [
        (&["cb_nodes", "striping_factor"][..], &["", "1", "2", "3", "9"][..]),
        (&["cb_buffer_size", "striping_unit", "ind_rd_buffer_size", "ind_wr_buffer_size"], SIZES),
        (&["romio_ds_read", "romio_ds_write"], SWITCHES),
        (&["romio_cb_read", "romio_cb_write"], &SWITCHES[..3]),
    ] {
        keys.iter().for_each(|key| hints.set(key, values[rng.usize(..values.len())]));
    }
    hints
}

fn write_and_read(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let ranks = if rng.u8(..8) == 0 { near_threshold(&mut rng, 32) } else { rng.usize(1..=8) };
    let folder = tempfile::tempdir().unwrap();
    let (parts, hints) = (parts(&mut rng, ranks), hints(&mut rng, POLICIES[seed as usize % POLICIES.len()]));
    let (path, is_grid, is_atomic) = (folder.path().join("file"), rng.bool() && ranks % 2 == 0, rng.u8(..10) == 0);
    let offsets = || parts.iter().flat_map(|part| part.offsets.iter().copied());
    let end = offsets().max().map_or(0, |last| last + 1);
    let near_end = |rng: &mut Rng| (end + 500).saturating_sub(rng.usize(..5000));
    let mut model = vec![UNTOUCHED; near_end(&mut rng)];
    fs::write(&path, &model).unwrap();
    model.resize(model.len().max(end), 0);
    offsets().for_each(|at| model[at] = byte_at(at));
    let cut = near_end(&mut rng).min(model.len());

    Simulation::new(seed, ranks as u32).run(async |rank| {
        let mut comm = rank.world().clone();
        if is_grid {
            comm =
                comm.create_grid(Grid::new([(ranks as i32 / 2, false), (2, false)]).unwrap()).await.unwrap().unwrap();
        }
        let part = &parts[comm.rank() as usize];
        let (file, at) = (part.open(&comm, &path, &hints).await, Position::At(part.start as i64));
        file.set_atomic(is_atomic).await.unwrap();
        let mut memory = part.memory(byte_at);
        // SAFETY: the access ends here.
        let written = file.access_all(at, Ok(unsafe { part.data(Direction::Write, &mut memory) })).await;
        assert_eq!(written, Ok(part.offsets.len()));
        assert!(comm.rank() != 0 || fs::read(&path).unwrap() == model, "the file differs, with {hints:?}");

        file.set_size(cut as i64).await.unwrap();
        let mut memory = part.memory(|_| UNTOUCHED);
        // SAFETY: the access ends here.
        let read = file.access_all(at, Ok(unsafe { part.data(Direction::Read, &mut memory) })).await;
        assert_eq!(read, Ok(part.offsets.partition_point(|&at| at < cut)));
        assert!(
            memory == part.memory(|at| if at < cut { model[at] } else { UNTOUCHED }),
            "a read differs, with {hints:?}"
        );
        file.close().await.unwrap();
    });
}

#[test]
fn the_file_matches_the_model() {
    (0..900).for_each(write_and_read);
}

#[test]
fn every_rank_learns_of_a_full_device() {
    for (seed, policy) in (0..60).zip(POLICIES.iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let (parts, hints) = (parts(&mut rng, 5), hints(&mut rng, policy));
        let has_bytes = parts.iter().any(|part| !part.offsets.is_empty());
        Simulation::new(seed, 5).run(async |rank| {
            let part = &parts[rank.world().rank() as usize];
            let (file, mut memory) =
                (part.open(rank.world(), "/dev/full".as_ref(), &hints).await, part.memory(byte_at));
            // SAFETY: the access ends here.
            let written = file
                .access_all(Position::At(part.start as i64), Ok(unsafe { part.data(Direction::Write, &mut memory) }));
            assert_eq!(written.await.err().map(|error| error.class()), has_bytes.then_some(Class::NoSpace));
            file.close().await.unwrap();
        });
    }
}

#[test]
fn the_shared_pointer_gives_each_record_its_own_place() {
    const ROUNDS: usize = 4;
    for seed in 0..60 {
        let (ranks, folder) = (1 + seed as usize % 7, tempfile::tempdir().unwrap());
        let (path, len_of) = (folder.path().join("log"), |rank: usize| rank * (1 + seed as usize % 3 * 50));
        Simulation::new(seed, ranks as u32).run(async |rank| {
            let (me, mode) = (rank.world().rank() as usize, Mode::WRITE_ONLY | Mode::CREATE);
            let file = File::open(rank.world(), Ok((&path, mode, &Info::new()))).await.unwrap();
            let mut record = vec![me as u8; len_of(me)];
            // SAFETY: each access ends before the record goes.
            let mut data =
                || unsafe { Data::new(Direction::Write, record.as_mut_ptr(), record.len(), &Basic::Byte.into()) };
            for _ in 0..ROUNDS {
                assert_eq!(file.access(Position::Shared, data().unwrap()).await, Ok(len_of(me)));
                assert_eq!(file.access_all(Position::Shared, data()).await, Ok(len_of(me)));
            }
            assert_eq!(file.shared_position().await, Ok(file.size().unwrap() as i64));
            file.close().await.unwrap();
        });
        let in_order: Vec<_> = (0..ranks).flat_map(|rank| vec![rank as u8; len_of(rank)]).collect();
        let mut bytes = fs::read(&path).unwrap();
        bytes.chunks_mut(in_order.len().max(1)).step_by(2).for_each(<[u8]>::sort_unstable);
        assert_eq!(bytes, in_order.repeat(2 * ROUNDS), "seed {seed}");
    }
}
