//! Fine-grain ranks: running a program's `main` once for each.
//!
//! `libtutti_fine.so` takes the place of a few functions of the C library, and calls the `tutti_fine_` exports here.

mod fgmpi;
mod overflow;
mod vetting;

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;
use std::{mem, process, ptr, slice};

use rustix::fs::{Mode, OFlags};
use tutti_core::{Carrier, Settings};
use tutti_sys::image::{Image, address_of};
use vetting::Threads;

use crate::state::{self, GATE, State, state};

type Words = *mut *mut c_char;
type Main = unsafe extern "C" fn(c_int, Words, Words) -> c_int;
type Constructor = unsafe extern "C" fn(c_int, Words, Words);
type Destructor = unsafe extern "C" fn(*mut c_void);

/// The variables of `getopt`, which a program holds for the C library if it names them.
const ADOPTED: [&[u8]; 2] = [b"optarg", b"optopt"];

unsafe extern "C" {
    static environ: Words;
    static mut optind: c_int;
}

static HOST: AtomicPtr<Host> = AtomicPtr::new(ptr::null_mut());

#[derive(Default)]
struct Guest {
    state: Cell<Option<&'static State>>,
    /// How many arguments `getopt` has taken.
    options: Cell<c_int>,
    /// Its working folder, if it has changed that.
    folder: RefCell<Option<OwnedFd>>,
    /// What it has given to `atexit` and its kin.
    destructors: RefCell<Vec<(Destructor, *mut c_void)>>,
}

struct Host {
    carrier: &'static Carrier,
    guests: Box<[Guest]>,
    program: Image,
    /// Whether each rank has its own variables, which its constructors then fill.
    is_private: bool,
    main_of: Box<dyn Fn(u32) -> Option<Main>>,
    arguments: &'static [*mut c_char],
    /// The working folder that the ranks start in.
    folder: OwnedFd,
    process: u32,
    /// The first that was not 0.
    status: Cell<c_int>,
}

impl Host {
    /// Swaps what the C library and the kernel keep for the process, and each rank takes for its own.
    fn switch(&self, from: usize, to: usize) {
        let (last, next) = (&self.guests[from], &self.guests[to]);
        // SAFETY: no other thread of the program's runs.
        last.options.set(unsafe { ptr::replace(&raw mut optind, next.options.get() + 1) } - 1);
        let folder = next.folder.borrow();
        if (folder.is_some() || last.folder.borrow().is_some())
            && let Err(cause) = rustix::process::fchdir(folder.as_ref().unwrap_or(&self.folder))
        {
            self.carrier.fail(to, format_args!("cannot return to its working folder: {cause}"), 1);
        }
    }
}

fn working_folder() -> Result<OwnedFd, String> {
    let opened = rustix::fs::open(".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    opened.map_err(|cause| format!("cannot keep hold of the working folder: {cause}"))
}

fn host() -> Option<&'static Host> {
    // SAFETY: a host is never freed. Its cells are used by the ranks' one thread.
    unsafe { HOST.load(Ordering::Acquire).as_ref() }
}

pub fn carrier() -> Option<&'static Carrier> {
    host().map(|host| host.carrier)
}

/// The host and the guest, if the caller is a rank, and not another thread or a child of `fork`.
fn caller() -> Option<(&'static Host, &'static Guest)> {
    let host = host().filter(|host| host.carrier.is_calling_rank() && host.process == process::id())?;
    Some((host, &host.guests[host.carrier.current()?]))
}

/// Ends a process that has not joined its job.
fn refuse(why: impl std::fmt::Display) -> ! {
    eprintln!("tutti: {why}");
    // SAFETY: it takes any status. The program's destructors must not run, since its constructors may not have.
    unsafe { libc::_exit(1) }
}

/// # Safety
/// They must be the arguments of `main`.
unsafe fn arguments(argc: c_int, argv: Words) -> &'static [*mut c_char] {
    // SAFETY: passed on to the caller.
    unsafe { slice::from_raw_parts(argv, argc as usize) }
}

/// Where C++ lists the exceptions that this thread is handling, since a rank may wait in a handler.
fn exceptions() -> Option<Range<usize>> {
    // SAFETY: the C++ ABI fixes the function, and that its result starts with a pointer and a count. Null is `None`.
    let find =
        unsafe { mem::transmute::<*mut c_void, Option<extern "C" fn() -> usize>>(address_of(c"__cxa_get_globals")) }?;
    Some(find()..find() + size_of::<usize>() + size_of::<c_int>())
}

/// Joins the job, runs all the ranks, and returns the status of the process.
fn run(main_of: Box<dyn Fn(u32) -> Option<Main>>, arguments: &'static [*mut c_char], is_private: bool) -> c_int {
    let (_held, program) = (GATE.enter(), Image::program());
    state::catch_panics();
    if is_private {
        vetting::check_program(&program).unwrap_or_else(|why| refuse(why));
    }
    let mut variables = if is_private { program.variables(&ADOPTED) } else { Vec::new() };
    variables.extend(exceptions());
    // SAFETY: they are the program's variables, and none of its code has run.
    let started = Settings::from_env().and_then(|settings| unsafe { Carrier::start(&GATE, settings, &variables) });
    let carrier = started.unwrap_or_else(|error| refuse(error.message()));
    // A program that a rank starts must not become ranks itself.
    // SAFETY: no code of the program's has run, unless it calls `FGmpiexec`, and then it must have started no thread.
    unsafe { std::env::remove_var("TUTTI_NFG") };
    vetting::allow_more_files();
    let (guests, threads) = (carrier.ranks().map(|_| Guest::default()).collect(), Threads::of(&program, is_private));
    let (process, status, folder) = (process::id(), Cell::new(0), working_folder().unwrap_or_else(|why| refuse(why)));
    let host = Host { carrier, guests, program, is_private, main_of, arguments, folder, process, status };
    let host: &Host = Box::leak(Box::new(host));
    HOST.store(ptr::from_ref(host).cast_mut(), Ordering::Release);
    overflow::watch();
    let last = Cell::new(None);
    let before = |index: usize| {
        if let Some(last) = last.replace(Some(index)).filter(|&last| last != index) {
            threads.check().unwrap_or_else(|why| carrier.fail(last, why, 1));
            host.switch(last, index);
        }
        state::turn_to(&host.guests[index].state);
    };
    carrier.run(live, before).unwrap_or_else(|error| carrier.fail(0, error.message(), 1));
    host.status.get()
}

/// The whole life of a rank.
fn live(index: usize) {
    let host = host().expect("ranks have a host");
    // Programs shuffle their arguments and cut them up.
    // SAFETY: each is a string.
    let copies = host.arguments.iter().map(|&word| unsafe { libc::strdup(word) });
    let (argc, argv) = (host.arguments.len() as c_int, Vec::from_iter(copies.chain([ptr::null_mut()])).leak());
    let Some(main) = (host.main_of)(host.carrier.ranks().start + index as u32) else {
        let _held = GATE.enter();
        host.carrier.die("the map of FGmpiexec gives it no function");
    };
    // SAFETY: this is what the C library does for a process.
    let status = unsafe {
        for constructor in host.program.constructors().filter(|_| host.is_private) {
            mem::transmute::<usize, Constructor>(constructor)(argc, argv.as_mut_ptr(), environ);
        }
        main(argc, argv.as_mut_ptr(), environ)
    };
    tutti_fine_exit(status);
    // SAFETY: only a child of `fork` gets here.
    unsafe { libc::exit(status) }
}

/// Takes the place of `main`, whose constructors have not run.
#[unsafe(no_mangle)]
unsafe extern "C" fn tutti_fine_main(main: Main, argc: c_int, argv: Words) -> c_int {
    let program = Image::program();
    // SAFETY: these are the program's own, as the C library would call them.
    unsafe {
        if program.imports().any(|name| name == b"FGmpiexec") {
            program.constructors().for_each(|at| mem::transmute::<usize, Constructor>(at)(argc, argv, environ));
            return main(argc, argv, environ);
        }
        run(Box::new(move |_| Some(main)), arguments(argc, argv), true)
    }
}

/// Ends the calling rank, or returns if the caller is none.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_exit(status: c_int) {
    let Some((host, guest)) = caller() else { return };
    for (destructor, argument) in std::iter::from_fn(|| guest.destructors.borrow_mut().pop()) {
        // SAFETY: the program asked for this call.
        unsafe { destructor(argument) };
    }
    // The last rank's variables stay in place, and the process's own exit runs these for it.
    if host.is_private && !host.carrier.is_last() {
        // SAFETY: as above.
        host.program.destructors().for_each(|at| unsafe { mem::transmute::<usize, unsafe extern "C" fn()>(at)() });
    }
    let (_held, status) = (GATE.enter(), status & 0xff);
    GATE.name_call("exit");
    if state().is_open.get() || status != 0 && state().rank.get().is_none() {
        let why = format_args!("exited with status {status} without calling MPI_Finalize");
        host.carrier.fail(host.carrier.current().unwrap_or(0), why, status.max(1));
    }
    state().rank.get().inspect(|rank| rank.leave().unwrap_or_else(|error| host.carrier.die(error.message())));
    host.status.update(|first| if first == 0 { status } else { first });
    host.carrier.end()
}

/// Keeps a destructor for the end of the calling rank, if it is the program's. `owner` is an address in the file that
/// it is from, or null.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_at_exit(destructor: Destructor, argument: *mut c_void, owner: *mut c_void) -> bool {
    let is_own = |(host, _): &(&Host, _)| owner.is_null() || host.program.contains(owner.addr());
    caller().filter(is_own).inspect(|(_, guest)| guest.destructors.borrow_mut().push((destructor, argument))).is_some()
}

/// Lets the other ranks run meanwhile. Returns false, at once, if the caller is no rank.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_sleep(microseconds: u64) -> bool {
    let sleep = |(host, _): &(&Host, _)| {
        let _held = GATE.enter();
        host.carrier.sleep(Duration::from_micros(microseconds));
    };
    caller().inspect(sleep).is_some()
}

/// To be called when the working folder has changed.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_moved() {
    if let Some((host, guest)) = caller().filter(|(host, _)| host.is_private) {
        guest.folder.replace(Some(working_folder().unwrap_or_else(|why| host.carrier.die(why))));
    }
}

/// The number of the current rank within its process, or -1.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_rank() -> i64 {
    carrier().and_then(Carrier::current).map_or(-1, |index| index as i64)
}

/// To be called when the program may have set its own handler for `SIGSEGV`.
#[unsafe(no_mangle)]
pub extern "C" fn tutti_fine_guard() {
    host().inspect(|_| overflow::watch());
}
