//! The stack of a running rank, read from outside. The rank is stopped for a moment, and gets no signal.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{mem, thread};

use addr2line::gimli::{
    self, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule, UnwindSection,
};
use object::{Object, ObjectSection, ObjectSegment};
use tutti_sys::unwind::Frame;

const MOST_FRAMES: usize = 64;
/// How many milliseconds a rank may take to stop. One that waits for a file server may never.
const STOP_MILLISECONDS: u32 = 200;
/// DWARF's numbers for the stack pointer, the frame pointer and the return address.
const REGISTERS: [Register; 3] = if cfg!(target_arch = "x86_64") {
    [gimli::X86_64::RSP, gimli::X86_64::RBP, gimli::X86_64::RA]
} else {
    [gimli::AArch64::SP, gimli::AArch64::X29, gimli::AArch64::X30]
};

/// A part of a file that a process has mapped.
struct Mapping {
    addresses: std::ops::Range<u64>,
    offset: u64,
    file: PathBuf,
}

fn mappings(pid: u32) -> Vec<Mapping> {
    let mapping = |line: &str| {
        let [range, _, offset, _, _, file] = *Vec::from_iter(line.splitn(6, ' ')) else { return None };
        let ((start, end), number) = (range.split_once('-')?, |text| u64::from_str_radix(text, 16).ok());
        Some(Mapping {
            addresses: number(start)?..number(end)?,
            offset: number(offset)?,
            file: file.trim_start().into(),
        })
    };
    let text = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&text).lines().filter_map(mapping).collect()
}

/// The process that has joined the job: `pid`, or one below it if that is a wrapper.
fn member_under(pid: u32) -> Option<u32> {
    if mappings(pid).iter().any(|mapping| mapping.file.to_string_lossy().starts_with("/memfd:tutti")) {
        return Some(pid);
    }
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?;
    children.split_whitespace().find_map(|child| member_under(child.parse().ok()?))
}

/// The process of the rank that we started as `pid`, and the frames of its main thread, innermost first.
pub fn stack_of(pid: u32) -> (u32, Vec<Frame>) {
    let pid = member_under(pid).unwrap_or(pid);
    // The end of a tracer lets go of its tracee, whether or not that has stopped.
    let tracer =
        thread::Builder::new().spawn(move || stop(pid).map(|(address, registers)| unwind(pid, address, registers)));
    (pid, tracer.ok().and_then(|tracer| tracer.join().ok()?).unwrap_or_default())
}

/// Gives the address of the next instruction, and the [`REGISTERS`].
fn stop(pid: u32) -> Option<(u64, [u64; 3])> {
    // SAFETY: all zeros are valid registers, and only the last request writes, to as many bytes as it is given.
    unsafe {
        let mut all: libc::user_regs_struct = mem::zeroed();
        let mut room = libc::iovec { iov_base: (&raw mut all).cast(), iov_len: size_of_val(&all) };
        [libc::PTRACE_SEIZE, libc::PTRACE_INTERRUPT]
            .iter()
            .all(|&request| libc::ptrace(request, pid, 0_usize, 0_usize) == 0)
            .then_some(())?;
        (0..STOP_MILLISECONDS).find(|_| {
            thread::sleep(Duration::from_millis(1));
            libc::ptrace(libc::PTRACE_GETREGSET, pid, libc::NT_PRSTATUS as usize, &raw mut room) == 0
        })?;
        #[cfg(target_arch = "x86_64")]
        return Some((all.rip, [all.rsp, all.rbp, 0]));
        #[cfg(target_arch = "aarch64")]
        return Some((all.pc, [all.sp, all.regs[29], all.regs[30]]));
    }
}

fn unwind(pid: u32, mut address: u64, mut registers: [u64; 3]) -> Vec<Frame> {
    let (mappings, memory, mut frames) = (mappings(pid), File::open(format!("/proc/{pid}/mem")), Vec::new());
    let word_at = |at: u64| {
        let mut word = [0; 8];
        memory.as_ref().ok()?.read_exact_at(&mut word, at).ok().map(|()| u64::from_ne_bytes(word))
    };
    for _ in 0..MOST_FRAMES {
        let Some(mapping) = mappings.iter().find(|mapping| mapping.addresses.contains(&address)) else { break };
        let (in_file, by_table) =
            step(&mapping.file, address - mapping.addresses.start + mapping.offset, registers, &word_at).unzip();
        frames.extend(in_file.map(|address| Frame::in_file(&mapping.file, address)));
        let by_frame_pointer =
            || Some([registers[1].checked_add(16)?, word_at(registers[1])?, word_at(registers[1] + 8)?]);
        let Some(callers) = by_table.flatten().or_else(by_frame_pointer) else { break };
        // A return address may belong to the next line.
        (address, registers) = (callers[2].wrapping_sub(1), callers);
    }
    frames
}

/// The address that the code at `offset` has in its file, and its caller's registers if the file tells how to find them.
fn step(
    file: &Path,
    offset: u64,
    registers: [u64; 3],
    word_at: &impl Fn(u64) -> Option<u64>,
) -> Option<(u64, Option<[u64; 3]>)> {
    // SAFETY: the file of a running program is not written to.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(file).ok().filter(|_| file.is_absolute())?) }.ok()?;
    let elf = object::File::parse(&*bytes).ok()?;
    let address = elf.segments().find_map(|segment| {
        let (start, len) = segment.file_range();
        offset.checked_sub(start).filter(|&within| within < len).map(|within| segment.address() + within)
    })?;
    let callers = || {
        let (index, table) = (elf.section_by_name(".eh_frame_hdr")?, elf.section_by_name(".eh_frame")?);
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.address()).set_eh_frame(table.address());
        let index = EhFrameHdr::new(index.data().ok()?, NativeEndian).parse(&bases, 8).ok()?;
        let (table, mut context) = (EhFrame::new(table.data().ok()?, NativeEndian), gimli::UnwindContext::new());
        let row = index
            .table()?
            .unwind_info_for_address(&table, &bases, &mut context, address, EhFrame::cie_from_offset)
            .ok()?;
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let top = registers[REGISTERS.iter().position(|&known| known == register)?].wrapping_add_signed(offset);
        let restored = |which: usize| match row.register(REGISTERS[which]) {
            RegisterRule::Offset(offset) => word_at(top.wrapping_add_signed(offset)),
            // The outermost function has no caller.
            RegisterRule::Undefined if which == 2 && cfg!(target_arch = "x86_64") => Some(0),
            _ => Some(registers[which]),
        };
        Some([top, restored(1)?, restored(2)?])
    };
    Some((address, callers()))
}
