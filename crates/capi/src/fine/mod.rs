//! Fine-grain ranks: running a program's `main` once for each.
//!
//! `libtutti_fine.so` keeps each rank's state in the C, C++ and Fortran runtimes, and calls the `tutti_fine_` exports here.

mod fgmpi;
mod libraries;
mod overflow;
mod vetting;

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;
use std::{process, ptr, slice};

use rustix::fs::{Mode, OFlags};
use tutti_core::{Carrier, Settings};
use tutti_sys::image::Image;
use tutti_sys::runtime::Runtime;
use vetting::Threads;

use crate::state::{self, GATE, State, state};

type Words = *mut *mut c_char;
type Main = unsafe extern "C" fn(c_int, Words, Words) -> c_int;
/// The C library passes the exit status too.
type Destructor = unsafe extern "C" fn(*mut c_void, c_int);

unsafe extern "C" {
    static environ: Words;
}

static HOST: AtomicPtr<Host> = AtomicPtr::new(ptr::null_mut());
/// A program that calls `FGmpiexec` without `-nfg` has none.
static RUNTIME: OnceLock<&Runtime> = OnceLock::new();

#[derive(Default)]
struct Guest {
    state: Cell<Option<&'static State>>,
    /// Its working folder, if it has changed that.
    folder: RefCell<Option<OwnedFd>>,
    /// What it has given to `atexit` and its kin.
    destructors: RefCell<Vec<(Destructor, *mut c_void)>>,
}

struct Host {
    carrier: &'static Carrier,
    guests: Box<[Guest]>,
    /// The program, and then the libraries whose variables are copied with it.
    images: Vec<Image>,
    threads: Threads,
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
    fn switch_folder(&self, from: usize, to: usize) {
        let (last, next) = (&self.guests[from], &self.guests[to]);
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

/// Joins the job, runs all the ranks, and returns the status of the process.
fn run(main_of: Box<dyn Fn(u32) -> Option<Main>>, arguments: &'static [*mut c_char], is_private: bool) -> c_int {
    let (_held, runtime) = (GATE.enter(), RUNTIME.get());
    state::catch_panics();
    let images = if is_private { libraries::copied() } else { vec![Image::program()] };
    let mut variables = Vec::from_iter(libraries::exceptions());
    if is_private {
        vetting::check_program(&images[0]).unwrap_or_else(|why| refuse(why));
        variables.extend(libraries::variables(&images));
    }
    variables.extend(runtime.into_iter().flat_map(|runtime| (runtime.variables)(is_private)));
    let variables = libraries::merged(variables);
    // SAFETY: they are the program's variables, and none of its code has run.
    let started = Settings::from_env().and_then(|settings| unsafe { Carrier::start(&GATE, settings, &variables) });
    let carrier = started.unwrap_or_else(|error| refuse(error.message()));
    // A program that a rank starts must not become ranks itself.
    // SAFETY: no code of the program's has run, unless it calls `FGmpiexec`, and then it must have started no thread.
    unsafe { std::env::remove_var("TUTTI_NFG") };
    vetting::allow_more_files();
    let count = carrier.ranks().len();
    let host: &Host = Box::leak(Box::new(Host {
        carrier,
        guests: (0..count).map(|_| Guest::default()).collect(),
        threads: Threads::of(&images[0], is_private),
        images,
        is_private,
        main_of,
        arguments,
        folder: working_folder().unwrap_or_else(|why| refuse(why)),
        process: process::id(),
        status: Cell::new(0),
    }));
    HOST.store(ptr::from_ref(host).cast_mut(), Ordering::Release);
    overflow::watch();
    runtime.inspect(|runtime| (runtime.start)(count, is_private));
    let last = Cell::new(None);
    let before = |index: usize| {
        if let Some(last) = last.replace(Some(index)).filter(|&last| last != index) {
            host.threads.check().unwrap_or_else(|why| carrier.fail(last, why, 1));
            host.switch_folder(last, index);
        }
        if let Some(runtime) = runtime {
            (runtime.turn_to)(index);
        }
        state::turn_to(&host.guests[index].state);
    };
    let on_return = runtime.map_or((|| ()) as fn(), |runtime| runtime.deliver);
    carrier.run(live, before, on_return).unwrap_or_else(|error| carrier.fail(0, error.message(), 1));
    runtime.inspect(|runtime| (runtime.finish)());
    if is_private && let Err(cause) = host.images[0].forget_destructors() {
        refuse(format_args!("cannot keep the last rank's destructors from running twice: {cause}"));
    }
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
    RUNTIME.get().inspect(|runtime| (runtime.begin)());
    // SAFETY: this is what the C library does for a process.
    let status = unsafe {
        if host.is_private {
            host.images[0].construct(argc, argv.as_mut_ptr());
        }
        main(argc, argv.as_mut_ptr(), environ)
    };
    tutti_fine_exit(status);
    // SAFETY: only a child of `fork` gets here.
    unsafe { libc::exit(status) }
}

/// Takes the place of `main`, whose constructors have not run.
#[unsafe(no_mangle)]
unsafe extern "C" fn tutti_fine_main(main: Main, argc: c_int, argv: Words, runtime: &'static Runtime) -> c_int {
    RUNTIME.get_or_init(|| runtime);
    let program = Image::program();
    // SAFETY: these are the program's own, as the C library would call them.
    unsafe {
        if program.imports().any(|name| name == b"FGmpiexec") {
            program.construct(argc, argv);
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
        unsafe { destructor(argument, status) };
    }
    if host.is_private {
        // SAFETY: the rank has run the constructors.
        unsafe { host.images[0].destruct() };
    }
    end(host, status)
}

/// The same for `_exit`, which runs no destructors. A failure ends the job anyway, and so is left to end the process.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_exit_now(status: c_int) {
    let is_finished = |(host, _): &(&Host, _)| host.is_private && !GATE.is_entered() && !state().is_open.get();
    if let Some((host, _)) = caller().filter(|caller| status == 0 && is_finished(caller)) {
        end(host, status)
    }
}

fn end(host: &Host, status: c_int) -> ! {
    let index = host.carrier.current().unwrap_or(0);
    RUNTIME.get().inspect(|runtime| (runtime.end)(index));
    let (_held, status) = (GATE.enter(), status & 0xff);
    GATE.name_call("exit");
    if state().is_open.get() || status != 0 && state().rank.get().is_none() {
        let why = format_args!("exited with status {status} without calling MPI_Finalize");
        host.carrier.fail(index, why, status.max(1));
    }
    state().rank.get().inspect(|rank| rank.leave().unwrap_or_else(|error| host.carrier.die(error.message())));
    host.status.update(|first| if first == 0 { status } else { first });
    host.carrier.end()
}

/// Keeps a destructor for the end of the calling rank, if it is the program's. `owner` is an address in the file that
/// it is from, or null.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_at_exit(destructor: Destructor, argument: *mut c_void, owner: *mut c_void) -> bool {
    let is_own =
        |(host, _): &(&Host, _)| owner.is_null() || host.images.iter().any(|image| image.contains(owner.addr()));
    caller().filter(is_own).inspect(|(_, guest)| guest.destructors.borrow_mut().push((destructor, argument))).is_some()
}

/// Lets the other ranks run, until the time is up or the result of `signals` changes. Returns false, at once, if the
/// caller is no rank or must keep its turn.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_sleep(microseconds: u64, signals: extern "C" fn() -> u64) -> bool {
    let Some((host, _)) = caller().filter(|(host, _)| !GATE.is_entered() && !host.threads.are_running()) else {
        return false;
    };
    let (before, _held) = (signals(), GATE.enter());
    host.carrier.sleep(Duration::from_micros(microseconds), || signals() != before);
    true
}

/// To be called, even in a signal handler, when a rank that is not running has got a signal.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_wake() {
    carrier().inspect(|carrier| carrier.wake_all());
}

/// Ends the job, for a reason of `len` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn tutti_fine_refuse(why: *const u8, len: usize) -> ! {
    // SAFETY: the caller passes its text.
    let why = String::from_utf8_lossy(unsafe { slice::from_raw_parts(why, len) });
    carrier().inspect(|carrier| carrier.die(&why));
    refuse(why)
}

/// To be called when the working folder has changed.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_moved() {
    if let Some((host, guest)) = caller() {
        guest.folder.replace(Some(working_folder().unwrap_or_else(|why| host.carrier.die(why))));
    }
}

/// Whether `address` is in a file of whose variables each rank has a copy.
#[unsafe(no_mangle)]
extern "C" fn tutti_fine_is_copied(address: usize) -> bool {
    host().is_some_and(|host| host.is_private && host.images.iter().any(|image| image.contains(address)))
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
