//! The calling thread's stack, as places in files. Nothing here allocates, so a signal handler may use it.

use std::ffi::{CStr, c_int, c_void};
use std::ops::ControlFlow;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_exact: *mut c_int) -> usize;
}

/// Shows `visit` an address in each frame's current instruction, innermost first, and whether a signal struck there.
pub fn walk<F: FnMut(usize, bool) -> ControlFlow<()>>(mut visit: F) {
    extern "C" fn step<F: FnMut(usize, bool) -> ControlFlow<()>>(context: *mut c_void, visit: *mut c_void) -> c_int {
        let mut is_exact = 0;
        // SAFETY: the unwinder gives a live context, and passes on what `walk` gave it.
        let (address, visit) = unsafe { (_Unwind_GetIPInfo(context, &mut is_exact), &mut *visit.cast::<F>()) };
        // A return address may belong to the next line.
        (address == 0 || visit(address - usize::from(is_exact == 0), is_exact != 0).is_break()).into()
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
