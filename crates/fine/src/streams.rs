//! The standard streams of C, which the ranks take turns to use.
//!
//! The two for output are flushed when a turn ends. If that leaves a line unfinished, a [`Mark`] tells the launcher to
//! keep it apart. The first rank gets the input, and the others none unless they open some.

use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use libc::{_IOFBF, _IONBF, iovec};
use tutti_sys::marks::{self, Mark};

use crate::descriptors::{self, common};
use crate::ranks::{PerRank, lock};

/// The start of the C library's `FILE`, which its public header fixes.
#[repr(C)]
struct File {
    buffer: Buffer,
    chain: usize,
    descriptor: c_int,
    more_flags: c_int,
    old_offset: i64,
    /// One more than the column that output has reached. The C library keeps it up unless it is 0.
    column: u16,
    lock: usize,
    offset: i64,
}

#[derive(Default)]
#[repr(C)]
struct Buffer {
    flags: c_int,
    pointers: [usize; 12],
}

const UNKNOWN_OFFSET: i64 = -1;
const AT_LINE_START: u16 = 1;
/// Marks cost two system calls a turn, so they end when a line has lasted for both of these.
const MARKED_TURNS: u32 = 64;
const MARKED_TIME: Duration = Duration::from_secs(2);

unsafe extern "C" {
    static mut _IO_2_1_stdin_: File;
    static mut _IO_2_1_stdout_: File;
    static mut _IO_2_1_stderr_: File;
    fn __fpending(stream: *mut File) -> usize;
    fn __fpurge(stream: *mut File);
}

/// For a descriptor up to 2. The variables `stdout` and so on may have been pointed elsewhere.
fn standard(descriptor: usize) -> *mut File {
    [&raw mut _IO_2_1_stdin_, &raw mut _IO_2_1_stdout_, &raw mut _IO_2_1_stderr_][descriptor]
}

fn descriptor_of(stream: *mut File) -> Option<usize> {
    (0..3).find(|&descriptor| standard(descriptor) == stream)
}

/// In a rank's turn this holds the state of `stdin` for the ranks without input, and otherwise the rank's own.
#[derive(Default)]
struct Input {
    buffer: Buffer,
    descriptor: c_int,
    offset: i64,
}

/// A line that a rank has left unfinished.
struct OpenLine {
    since: Instant,
    turns: u32,
}

static INPUTS: PerRank<Mutex<Input>> = PerRank::new();
static FIRST_INPUT_FLAGS: OnceLock<c_int> = OnceLock::new();
/// For standard output and standard error.
static OPEN_LINES: [PerRank<Mutex<Option<OpenLine>>>; 2] = [PerRank::new(), PerRank::new()];

pub fn start(is_private: bool) {
    // SAFETY: here and below, these are the C library's own streams, and no other thread of the program's runs.
    unsafe {
        (1..3).for_each(|descriptor| (*standard(descriptor)).column = AT_LINE_START);
        if is_private {
            let flags = *FIRST_INPUT_FLAGS.get_or_init(|| (*standard(0)).buffer.flags);
            let buffer = Buffer { flags, ..Buffer::default() };
            // The first rank has the first turn.
            *lock(INPUTS.of(0)) = Input { buffer, descriptor: common().no_input, offset: UNKNOWN_OFFSET };
        }
    }
}

#[inline]
fn swap_input(rank: usize) {
    if let Some(input) = INPUTS.get(rank) {
        // SAFETY: as above.
        let (input, stream) = (&mut *lock(input), unsafe { &mut *standard(0) });
        mem::swap(&mut input.buffer, &mut stream.buffer);
        mem::swap(&mut input.descriptor, &mut stream.descriptor);
        mem::swap(&mut input.offset, &mut stream.offset);
    }
}

/// Gives the current rank a `stdin` that reads descriptor 0, unless it has one.
pub fn claim_input(rank: usize) {
    if let (None, Some(&flags)) = (INPUTS.get(rank), FIRST_INPUT_FLAGS.get()) {
        let buffer = Buffer { flags, ..Buffer::default() };
        *lock(INPUTS.of(rank)) = Input { buffer, descriptor: 0, offset: UNKNOWN_OFFSET };
        swap_input(rank);
    }
}

#[inline]
pub fn flush() {
    for stream in [1, 2].map(standard) {
        // SAFETY: as above.
        unsafe {
            if __fpending(stream) != 0 {
                libc::fflush(stream.cast());
            }
            (*stream).offset = UNKNOWN_OFFSET;
        }
    }
}

#[inline]
pub fn leave(rank: usize) {
    swap_input(rank);
    flush();
    for descriptor in 1..3 {
        // SAFETY: as above.
        let is_open = unsafe { mem::replace(&mut (*standard(descriptor)).column, AT_LINE_START) } != AT_LINE_START;
        if is_open || OPEN_LINES[descriptor - 1].get(rank).is_some() {
            set_line_aside(rank, descriptor, is_open && descriptors::is_usual(rank, descriptor));
        }
    }
}

fn set_line_aside(rank: usize, descriptor: usize, is_open: bool) {
    let line = &mut *lock(OPEN_LINES[descriptor - 1].of(rank));
    if is_open || line.is_some() {
        let OpenLine { since, turns } = line.take().unwrap_or(OpenLine { since: Instant::now(), turns: 0 });
        let goes_on = is_open && (turns < MARKED_TURNS || since.elapsed() < MARKED_TIME);
        send(descriptor, if goes_on { Mark::Pause(rank as u32) } else { Mark::Abandon(rank as u32) });
        *line = goes_on.then_some(OpenLine { since, turns: turns.saturating_add(1) });
    }
}

#[inline]
pub fn enter(rank: usize) {
    swap_input(rank);
    for descriptor in 1..3 {
        if OPEN_LINES[descriptor - 1].get(rank).is_some_and(|line| lock(line).is_some()) {
            send(descriptor, Mark::Resume(rank as u32));
            note_output(descriptor as c_int, b' ');
        }
    }
}

/// Only the launcher's own pipes get marks.
fn send(descriptor: usize, mark: Mark) {
    let pipe = common().usual[descriptor];
    if descriptors::status(pipe).is_some_and(|status| marks::are_read_from(status.st_mode)) {
        let bytes = mark.encode();
        // SAFETY: there are this many bytes. A write so short is whole or fails.
        while unsafe { libc::write(pipe, bytes.as_ptr().cast(), bytes.len()) } == -1
            && std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted
        {}
    }
}

/// Keeps the column up for output that goes past the streams, as Fortran's does.
fn note_output(descriptor: c_int, last_byte: u8) {
    if descriptor == 1 || descriptor == 2 {
        // SAFETY: as above.
        unsafe { (*standard(descriptor as usize)).column = AT_LINE_START + u16::from(last_byte != b'\n') };
    }
}

/// `freopen`, which for a standard stream changes only the rank's descriptor.
///
/// # Safety
/// The arguments must be fit for `freopen`, and `real` must be that.
unsafe fn reopen(
    rank: usize,
    (path, mode, stream): (*const c_char, *const c_char, *mut File),
    real: unsafe extern "C-unwind" fn(*const c_char, *const c_char, *mut File) -> *mut File,
) -> *mut File {
    // SAFETY: passed on to the caller.
    unsafe {
        let Some(descriptor) = descriptor_of(stream) else { return real(path, mode, stream) };
        // With no path it asks for another mode, and text and binary are the same.
        if path.is_null() {
            return stream;
        }
        let opened = libc::fopen(path, mode);
        let error = *libc::__errno_location();
        redirect(rank, descriptor, if opened.is_null() { common().null } else { libc::fileno(opened) });
        if opened.is_null() {
            *libc::__errno_location() = error;
            return ptr::null_mut();
        }
        // If the descriptor was closed, the file has taken its number.
        if libc::fileno(opened) != descriptor as c_int {
            libc::fclose(opened);
        }
        stream
    }
}

/// Points the rank's standard stream at `source`. Returns the outcome of flushing it.
fn redirect(rank: usize, descriptor: usize, source: c_int) -> c_int {
    let stream = standard(descriptor);
    // SAFETY: as above.
    unsafe {
        let outcome = if descriptor == 0 { 0 } else { libc::fflush(stream.cast()) };
        libc::dup2(source, descriptors::claim(rank, descriptor as c_int));
        __fpurge(stream);
        libc::clearerr(stream.cast());
        (*stream).offset = UNKNOWN_OFFSET;
        outcome
    }
}

/// `setvbuf`, but the C library supplies the buffer: the program's would be swapped with its variables.
///
/// # Safety
/// The stream must be open.
unsafe fn set_buffering(stream: *mut File, mode: c_int) -> c_int {
    // One rank must not hold back the lines of the others.
    if mode == _IOFBF && descriptor_of(stream).is_some() {
        return 0;
    }
    let real = hidden!("setvbuf", fn(*mut File, *mut c_char, c_int, usize) -> c_int);
    // SAFETY: passed on to the caller.
    unsafe { real(stream, ptr::null_mut(), mode, 0) }
}

fn mode_for(buffer: *mut c_char) -> c_int {
    if buffer.is_null() { _IONBF } else { _IOFBF }
}

interpose! {
    fn freopen(path: *const c_char, mode: *const c_char, stream: *mut File) -> *mut File
        = |rank, real| reopen(rank, (path, mode, stream), real);
    fn freopen64(path: *const c_char, mode: *const c_char, stream: *mut File) -> *mut File
        = |rank, real| reopen(rank, (path, mode, stream), real);
    fn fclose(stream: *mut File) -> c_int = |rank, real| match descriptor_of(stream) {
        Some(descriptor) => redirect(rank, descriptor, common().null),
        None => {
            descriptors::claim(rank, libc::fileno(stream.cast()));
            real(stream)
        }
    };

    fn setvbuf(stream: *mut File, _buffer: *mut c_char, mode: c_int, _bytes: usize) -> c_int
        = |_, _| set_buffering(stream, mode);
    fn setbuf(stream: *mut File, buffer: *mut c_char) = |_, _| _ = set_buffering(stream, mode_for(buffer));
    fn setbuffer(stream: *mut File, buffer: *mut c_char, _bytes: usize)
        = |_, _| _ = set_buffering(stream, mode_for(buffer));

    fn read(descriptor: c_int, bytes: *mut c_void, len: usize) -> isize
        = |rank, real| if descriptor == 0 && INPUTS.get(rank).is_none() { 0 } else { real(descriptor, bytes, len) };
    fn write(descriptor: c_int, bytes: *const u8, len: usize) -> isize = |_, real| {
        let written = real(descriptor, bytes, len);
        if written > 0 {
            note_output(descriptor, *bytes.offset(written - 1));
        }
        written
    };
    fn writev(descriptor: c_int, pieces: *const iovec, count: c_int) -> isize = |_, real| {
        let written = real(descriptor, pieces, count);
        let pieces = if written > 0 { std::slice::from_raw_parts(pieces, count as usize) } else { &[] };
        if let Some(last) = pieces.iter().rfind(|piece| piece.iov_len > 0) {
            note_output(descriptor, *last.iov_base.cast::<u8>().add(last.iov_len - 1));
        }
        written
    };
}
