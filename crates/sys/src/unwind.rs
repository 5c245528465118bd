//! The calling thread's stack, as places in files. [`walk`] and [`locate`] allocate nothing, so a signal handler may use them.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_exact: *mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// A place in a process's code, which means the same outside that process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub file: PathBuf,
    /// The file's, by which another of the same name is told from it.
    pub size: u64,
    pub address: u64,
}

impl Frame {
    /// The place of the code at `address` in this process.
    pub fn at(address: usize) -> Option<Self> {
        // SAFETY: the name is copied at once.
        let (name, address) = unsafe { locate(address) }?;
        let file =
            if name.is_empty() { std::env::current_exe().ok()? } else { OsStr::from_bytes(name.to_bytes()).into() };
        Some(Self::in_file(&file, address as u64))
    }

    /// A name that is not UTF-8 could not be sent, and is spoilt instead.
    pub fn in_file(file: &std::path::Path, address: u64) -> Self {
        Self { size: file.metadata().map_or(0, |it| it.len()), file: file.to_string_lossy().as_ref().into(), address }
    }

    pub fn file_name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Whether it lies in one of Tutti's shared libraries.
    pub fn is_in_library(&self) -> bool {
        ["libmpi", "libtutti"].iter().any(|start| self.file_name().starts_with(start))
    }
}

/// One function on the stack.
#[derive(Clone, Copy)]
pub struct Step {
    /// An address in its current instruction.
    pub address: usize,
    /// Whether a signal struck there.
    pub is_struck: bool,
    pub stack_pointer: usize,
}

/// Shows `visit` each function on the stack, innermost first.
pub fn walk<F: FnMut(Step) -> ControlFlow<()>>(mut visit: F) {
    extern "C" fn step<F: FnMut(Step) -> ControlFlow<()>>(context: *mut c_void, visit: *mut c_void) -> c_int {
        let mut is_exact = 0;
        // SAFETY: the unwinder gives a live context, and passes on what `walk` gave it.
        let (address, stack_pointer, visit) =
            unsafe { (_Unwind_GetIPInfo(context, &mut is_exact), _Unwind_GetCFA(context), &mut *visit.cast::<F>()) };
        // A return address may belong to the next line.
        let step = || Step { address: address - usize::from(is_exact == 0), is_struck: is_exact != 0, stack_pointer };
        (address == 0 || visit(step()).is_break()).into()
    }
    // SAFETY: the closure outlasts the call.
    unsafe { _Unwind_Backtrace(step::<F>, (&raw mut visit).cast()) };
}

/// The file that holds the code at `address`, and the address that it has there. The program's own has an empty name.
///
/// # Safety
/// The name lasts only for as long as the file is loaded.
pub unsafe fn locate<'a>(address: usize) -> Option<(&'a CStr, usize)> {
    type Search<'a> = (usize, Option<(&'a CStr, usize)>);
    unsafe extern "C" fn look(file: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded file, and passes on what `locate` gave it.
        unsafe {
            let (file, (address, found)) = (&*file, &mut *search.cast::<Search>());
            let offset = (*address as u64).wrapping_sub(file.dlpi_addr);
            let mut segments = std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()).iter();
            if segments.any(|it| it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz) {
                *found = Some((CStr::from_ptr(file.dlpi_name), offset as usize));
            }
            found.is_some().into()
        }
    }
    let mut search: Search = (address, None);
    // SAFETY: the search outlasts the call. Unlike `dladdr`, it does not wait for another thread's `dlopen` to end.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    search.1
}
