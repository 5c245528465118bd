//! Naming the rank that a memory fault belongs to, and saying if its stack is full.

use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{mem, ptr};

use libc::{SA_ONSTACK, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGSEGV, sigaction, siginfo_t};

/// The handler's own stack, with room for Fortran's to print a backtrace.
const STACK_BYTES: usize = 256 << 10;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// The program's handler, which is called after ours, and whether it takes three arguments.
static THEIRS: (AtomicUsize, AtomicBool) = (AtomicUsize::new(SIG_DFL), AtomicBool::new(false));

/// Puts our handler ahead of any other.
pub fn watch() {
    static HAS_STACK: Once = Once::new();
    // SAFETY: all zeros is a valid action, and the stack is never freed.
    unsafe {
        HAS_STACK.call_once(|| {
            let ss_sp = vec![0_u8; STACK_BYTES].leak().as_mut_ptr().cast();
            libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: STACK_BYTES }, ptr::null_mut());
        });
        let [mut ours, mut theirs]: [sigaction; 2] = mem::zeroed();
        (ours.sa_sigaction, ours.sa_flags) = (on_fault as Handler as usize, SA_SIGINFO | SA_ONSTACK);
        sigaction(SIGSEGV, &ours, &mut theirs);
        if theirs.sa_sigaction != ours.sa_sigaction {
            THEIRS.0.store(theirs.sa_sigaction, Relaxed);
            THEIRS.1.store(theirs.sa_flags & SA_SIGINFO != 0, Relaxed);
        }
    }
}

/// It allocates nothing, since the fault may have come inside `malloc`.
extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel describes the fault.
    let address = unsafe { (*info).si_addr() }.addr();
    let carrier = super::carrier().filter(|carrier| carrier.is_calling_rank());
    let (full, theirs) = (carrier.and_then(|carrier| carrier.overflow_at(address)), THEIRS.0.load(Relaxed));
    if let Some(rank) = carrier.and_then(|carrier| Some(carrier.ranks().start as usize + carrier.current()?)) {
        let mut line = Cursor::new([0; 200]);
        let _ = match full {
            Some(bytes) => {
                writeln!(line, "tutti: rank {rank}: its stack of {bytes} bytes is full: raise TUTTI_STACK_SIZE")
            }
            None => writeln!(line, "tutti: rank {rank}: invalid use of memory at {address:#x}"),
        };
        // SAFETY: the line has this many bytes.
        unsafe { libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize) };
    }
    // SAFETY: the program gave the kernel that handler, with that signature.
    unsafe {
        match theirs {
            _ if full.is_some() || [SIG_DFL, SIG_IGN].contains(&theirs) => {
                sigaction(signal, &mem::zeroed(), ptr::null_mut());
                libc::raise(signal);
            }
            _ if THEIRS.1.load(Relaxed) => mem::transmute::<usize, Handler>(theirs)(signal, info, context),
            _ => mem::transmute::<usize, extern "C" fn(c_int)>(theirs)(signal),
        }
    }
}
