//! The interface of FG-MPI, which `fgmpi.h` declares.

use std::ffi::{c_char, c_int};
use std::time::Duration;
use std::{mem, ptr};

use super::{Main, Words, arguments, caller, carrier, host, refuse, run, tutti_fine_sleep};
use crate::abi;
use crate::state::{GATE, rank, require_running};

/// What a map is told in place of a rank, before the first and after the last.
const MAP_INIT_ACTION: c_int = -1;
const MAP_FINALIZE_ACTION: c_int = -2;

type Function = unsafe extern "C" fn(c_int, Words) -> c_int;
type Map = unsafe extern "C" fn(c_int, Words, c_int) -> Option<Function>;
type Lookup = unsafe extern "C" fn(c_int, Words, *mut c_char) -> Option<Map>;

/// Such programs are written for ranks that share their variables, and return 0 whatever this does. So a rank's
/// failure ends the process here.
#[unsafe(no_mangle)]
unsafe extern "C" fn FGmpiexec(argc: *mut c_int, argv: *mut Words, lookup: Option<Lookup>) -> c_int {
    if host().is_some() || require_running().is_ok() {
        refuse("FGmpiexec must be called once, and before MPI_Init");
    }
    let Some(lookup) = lookup.filter(|_| !argc.is_null() && !argv.is_null()) else {
        refuse("an argument of FGmpiexec is a null pointer");
    };
    // SAFETY: the program passes the arguments of `main` and functions of these types. One that takes two arguments
    // ignores a third.
    unsafe {
        let (argc, argv, name) = (*argc, *argv, libc::getenv(c"FGMAP".as_ptr()));
        let map = lookup(argc, argv, if name.is_null() { libc::strdup(c"".as_ptr()) } else { name });
        let map = map.unwrap_or_else(|| refuse("the lookup function of FGmpiexec gives no map"));
        map(argc, argv, MAP_INIT_ACTION);
        let main_of = move |rank| mem::transmute::<Option<Function>, Option<Main>>(map(argc, argv, rank as c_int));
        let status = run(Box::new(main_of), arguments(argc, argv), false);
        map(argc, argv, MAP_FINALIZE_ACTION);
        if status != 0 {
            libc::exit(status);
        }
    }
    abi::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn MPIX_Yield() {
    let _held = GATE.enter();
    if require_running().is_ok() {
        rank().poll();
    } else if let Some((host, _)) = caller() {
        host.carrier.give_way();
    }
}

#[unsafe(no_mangle)]
extern "C" fn MPIX_Usleep(microseconds: u64) {
    extern "C" fn no_signals() -> u64 {
        0
    }
    if !tutti_fine_sleep(microseconds, no_signals) {
        std::thread::sleep(Duration::from_micros(microseconds));
    }
}

/// # Safety
/// `place` must be null or valid.
unsafe fn give(place: *mut c_int, value: Option<u32>) -> c_int {
    match value {
        _ if place.is_null() => abi::ERR_ARG,
        None => abi::ERR_OTHER,
        Some(value) => {
            // SAFETY: passed on to the caller.
            unsafe { ptr::write(place, value as c_int) };
            abi::SUCCESS
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPIX_Get_collocated_size(size: *mut c_int) -> c_int {
    // SAFETY: the program passes a place.
    unsafe { give(size, Some(carrier().map_or(1, |carrier| carrier.ranks().len() as u32))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPIX_Get_collocated_startrank(startrank: *mut c_int) -> c_int {
    let _held = GATE.enter();
    let own = || require_running().ok().map(|()| rank().world().rank());
    // SAFETY: the program passes a place.
    unsafe { give(startrank, carrier().map(|carrier| carrier.ranks().start).or_else(own)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPIX_Get_n_size(size: *mut c_int) -> c_int {
    let _held = GATE.enter();
    let own = || require_running().ok().map(|()| rank().world().size());
    // SAFETY: the program passes a place.
    unsafe { give(size, carrier().map(|carrier| carrier.process_count()).or_else(own)) }
}
