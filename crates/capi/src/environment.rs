//! What a rank can ask about its surroundings.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::{env, ptr};

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use tutti_core::Rank;
use tutti_core::session::MEMORY_KINDS_KEY;
use tutti_core::settings::InitialErrhandler;
use tutti_export::mpi;

use crate::abi;
use crate::comm::Comm;
use crate::failure::{Result, fail};
use crate::info::{self, Hints, Info};
use crate::kind::{Address, AddressOut, Aint, Lazy, Out, TextOut, non_negative};
use crate::state::state;

/// `MPI_Alloc_mem` starts a block on a cache line.
const ALIGNMENT: usize = 64;

pub struct Environment {
    /// The predefined attributes by key, `MPI_UNDEFINED` if not set. Users are given the addresses of the values.
    attributes: [(i32, Cell<i32>); 7],
    allocations: RefCell<HashSet<usize>>,
}

impl Environment {
    pub fn new() -> Self {
        let attributes = [
            (abi::TAG_UB, i32::MAX),
            (abi::HOST, abi::PROC_NULL),
            (abi::IO, abi::ANY_SOURCE),
            (abi::WTIME_IS_GLOBAL, 0),
            (abi::LASTUSEDCODE, abi::ERR_LASTCODE),
            (abi::APPNUM, abi::UNDEFINED),
            (abi::UNIVERSE_SIZE, abi::UNDEFINED),
        ];
        Self { attributes: attributes.map(|(key, value)| (key, Cell::new(value))), allocations: RefCell::default() }
    }
}

/// The predefined attribute under `key`, if it is such a key.
pub fn attribute(key: i32) -> Option<&'static Cell<i32>> {
    state().environment.attributes.iter().find(|row| row.0 == key).map(|row| &row.1)
}

pub fn set_attribute(key: i32, value: i32) {
    attribute(key).expect("the key is predefined").set(value);
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub const ERRHANDLER_KEY: &str = "mpi_initial_errhandler";

/// It is needed before the settings are read, and for errors in them.
pub fn initial_errhandler() -> InitialErrhandler {
    let name = env::var(tutti_boot::INITIAL_ERRHANDLER).unwrap_or_default();
    name.trim().parse().unwrap_or(InitialErrhandler::MpiErrorsAreFatal)
}

/// What the process knows of how it was started, before it has joined its job.
pub fn describe() -> tutti_core::Info {
    let mut info = tutti_core::Info::new();
    let mut words = env::args_os().map(|word| word.into_encoded_bytes());
    let mut set = |key, value: &[u8]| {
        if !value.is_empty() && value.len() <= abi::MAX_INFO_VAL as usize {
            info.set(key, value);
        }
    };
    set("command", &words.next().unwrap_or_default());
    set("argv", &words.collect::<Vec<_>>().join(&b' '));
    set("host", host_name().as_bytes());
    set("arch", env::consts::ARCH.as_bytes());
    set("wdir", env::current_dir().unwrap_or_default().as_os_str().as_encoded_bytes());
    set(MEMORY_KINDS_KEY, tutti_core::Settings::from_env().unwrap_or_default().memory_kinds().as_bytes());
    set(ERRHANDLER_KEY, initial_errhandler().to_string().as_bytes());
    info
}

/// Adds what the process has learnt by joining its job.
pub fn describe_job(rank: &Rank) -> Result<()> {
    for (key, value) in [(abi::APPNUM, rank.appnum()), (abi::UNIVERSE_SIZE, rank.universe_size())] {
        set_attribute(key, value.map_or(abi::UNDEFINED, |value| value as i32));
    }
    state().infos.get(abi::INFO_ENV, "info")?.borrow_mut().set("maxprocs", &rank.world().size().to_string());
    Ok(())
}

/// Says why in one line, and ends the job with `code`. It needs neither the gate nor the heap.
pub fn abort(why: impl AsRef<[u8]>, code: i32) -> ! {
    let fine_rank = crate::fine::carrier().map(|carrier| carrier.ranks().start + carrier.current().unwrap_or(0) as u32);
    tutti_boot::abort(fine_rank, why.as_ref(), code)
}

/// The whole job ends whatever the communicator is, and even if it is none. Watchdog threads and signal handlers call
/// this while another call is under way.
#[mpi(Abort, pure)]
fn abort_job(_comm: Lazy<Comm>, errorcode: i32) -> Result<()> {
    crate::trace::begin_last("MPI_Abort");
    let mut room = [0; 64];
    abort(
        tutti_boot::format_into(&mut room, format_args!("MPI_Abort was called with error code {errorcode}")),
        errorcode,
    )
}

#[mpi(Get_version, pure)]
fn get_version(version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(abi::VERSION);
    subversion.give(abi::SUBVERSION)
}

#[mpi(Get_library_version, pure)]
fn get_library_version(version: TextOut, resultlen: Out<i32>) -> Result<()> {
    resultlen.give(version.write(concat!("Tutti ", env!("CARGO_PKG_VERSION")), abi::MAX_LIBRARY_VERSION_STRING)?)
}

#[mpi(Get_processor_name, pure)]
fn get_processor_name(name: TextOut, resultlen: Out<i32>) -> Result<()> {
    resultlen.give(name.write(host_name(), abi::MAX_PROCESSOR_NAME)?)
}

#[mpi(Get_hw_resource_info, anytime)]
fn get_hw_resource_info(hw_info: Out<Info>) -> Result<()> {
    let machine = match state().rank.get() {
        Some(rank) => rank.machine().clone(),
        None => crate::tool::settings()?.machine.whole(),
    };
    hw_info.give(info::insert(tutti_core::hardware_resources(&machine))?)
}

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

#[mpi(Wtime)]
fn wtime() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

#[mpi(Wtick)]
fn wtick() -> f64 {
    seconds(clock_getres(ClockId::Monotonic))
}

#[mpi(Alloc_mem)]
fn alloc_mem(size: Aint, info: Hints, baseptr: AddressOut) -> Result<()> {
    let size = non_negative(abi::ERR_ARG, "size", size as i64)?;
    let wanted = info.0.get("mpi_minimum_memory_alignment").and_then(|text| text.trim().parse::<usize>().ok());
    let alignment = wanted.filter(|wanted| wanted.is_power_of_two()).unwrap_or(ALIGNMENT).max(ALIGNMENT);
    let mut base = ptr::null_mut();
    // SAFETY: `base` is a place for a pointer.
    if unsafe { libc::posix_memalign(&mut base, alignment, size.max(1)) } != 0 {
        fail!(ERR_NO_MEM, "size is {size}, which is more than the system will give");
    }
    state().environment.allocations.borrow_mut().insert(base as usize);
    baseptr.give(base)
}

#[mpi(Free_mem)]
fn free_mem(base: Address) -> Result<()> {
    if !base.0.is_null() && !state().environment.allocations.borrow_mut().remove(&(base.0 as usize)) {
        fail!(ERR_BASE, "base is {:p}, which is not a block from MPI_Alloc_mem", base.0);
    }
    // SAFETY: it is null, or a block from `posix_memalign` that has not been freed.
    unsafe { libc::free(base.0) };
    Ok(())
}
