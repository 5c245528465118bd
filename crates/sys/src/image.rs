//! The program and its libraries as they lie in memory.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::slice;

use libc::{Elf64_Phdr, Elf64_Sym, PF_W, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, PT_TLS, dl_phdr_info};

const DT_PLTRELSZ: usize = 2;
const DT_PLTGOT: usize = 3;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_INIT: usize = 12;
const DT_JMPREL: usize = 23;
const DT_INIT_ARRAY: usize = 25;
const DT_FINI_ARRAY: usize = 26;
const DT_INIT_ARRAYSZ: usize = 27;
const DT_FINI_ARRAYSZ: usize = 28;
/// The relocation that moves a library's variable into the program.
const R_COPY: u32 = if cfg!(target_arch = "x86_64") { 5 } else { 1024 };
/// The loader's own words at the start of the table of called functions.
const RESERVED_SLOTS: usize = 3;

/// Where the loader finds `name`; null if no loaded file has it.
pub fn address_of(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

/// One file. It must not be unloaded while this is used.
pub struct Image {
    /// Empty for the program.
    pub path: &'static CStr,
    base: usize,
    headers: &'static [Elf64_Phdr],
    /// The calling thread's block of thread-local variables.
    locals: usize,
}

struct Relocation {
    at: usize,
    kind: u32,
    symbol: &'static Elf64_Sym,
}

impl Image {
    /// The program, and then its libraries.
    pub fn all() -> Vec<Self> {
        unsafe extern "C" fn note(info: *mut dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
            // SAFETY: the loader describes a loaded file, and `all` is the vector below.
            unsafe {
                let dl_phdr_info { dlpi_addr, dlpi_name, dlpi_phdr, dlpi_phnum, dlpi_tls_data, .. } = *info;
                let (path, headers) = (CStr::from_ptr(dlpi_name), slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into()));
                let image = Image { path, base: dlpi_addr as usize, headers, locals: dlpi_tls_data as usize };
                (*all.cast::<Vec<Image>>()).push(image);
            }
            0
        }
        let mut all = Vec::<Self>::new();
        // SAFETY: the vector outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut all).cast()) };
        all
    }

    pub fn program() -> Self {
        Self::all().swap_remove(0)
    }

    fn segments(&self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let chosen = self.headers.iter().filter(move |header| header.p_type == kind && header.p_flags & flags == flags);
        chosen.map(move |header| {
            let start = if kind == PT_TLS { self.locals } else { self.base + header.p_vaddr as usize };
            start..start + header.p_memsz as usize
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments(PT_LOAD, 0).any(|segment| segment.contains(&address))
    }

    fn entry(&self, tag: usize) -> Option<usize> {
        let dynamic = self.segments(PT_DYNAMIC, 0).next()?;
        // SAFETY: the segment is a table of tags and values.
        let entries = unsafe { slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader adds the base to some entries and not to others.
    fn address(&self, tag: usize) -> Option<usize> {
        self.entry(tag).map(|value| if value < self.base { self.base + value } else { value })
    }

    /// A table whose rows have `N` words.
    fn table<const N: usize>(&self, start: usize, bytes: usize) -> &'static [[usize; N]] {
        let Some((start, bytes)) = self.address(start).zip(self.entry(bytes)) else { return &[] };
        // SAFETY: the two entries describe loaded memory.
        unsafe { slice::from_raw_parts(start as *const _, bytes / size_of::<[usize; N]>()) }
    }

    fn relocations(&self) -> impl Iterator<Item = Relocation> {
        let symbols = self.address(DT_SYMTAB).unwrap_or(0) as *const Elf64_Sym;
        let rows = self.table(DT_RELA, DT_RELASZ).iter().chain(self.table(DT_JMPREL, DT_PLTRELSZ));
        rows.filter(|[_, info, _]| info >> 32 != 0).map(move |&[at, info, _]| {
            // SAFETY: a relocation holds the index of a symbol.
            Relocation { at: self.base + at, kind: info as u32, symbol: unsafe { &*symbols.add(info >> 32) } }
        })
    }

    fn name_of(&self, symbol: &Elf64_Sym) -> &'static [u8] {
        let names = self.address(DT_STRTAB).expect("a file with symbols has their names");
        // SAFETY: a symbol holds the offset of a string.
        unsafe { CStr::from_ptr((names + symbol.st_name as usize) as *const _) }.to_bytes()
    }

    /// The names that it takes from other files.
    pub fn imports(&self) -> impl Iterator<Item = &'static [u8]> {
        self.relocations().filter(|each| each.symbol.st_shndx == 0).map(|each| self.name_of(each.symbol))
    }

    /// The addresses of the functions that run before `main`, in order.
    pub fn constructors(&self) -> impl Iterator<Item = usize> {
        self.address(DT_INIT).into_iter().chain(self.table(DT_INIT_ARRAY, DT_INIT_ARRAYSZ).iter().map(|&[at]| at))
    }

    /// The same for those that run at exit.
    pub fn destructors(&self) -> impl Iterator<Item = usize> {
        self.table(DT_FINI_ARRAY, DT_FINI_ARRAYSZ).iter().rev().map(|&[at]| at)
    }

    /// Where its own variables are, with the calling thread's. Of those that it holds for libraries, `adopted` count too.
    pub fn variables(&self, adopted: &[&[u8]]) -> Vec<Range<usize>> {
        let slots = RESERVED_SLOTS + self.table::<3>(DT_JMPREL, DT_PLTRELSZ).len();
        let calls = self.address(DT_PLTGOT).map(|start| start..start + slots * size_of::<usize>());
        let held = self.relocations().filter(|each| each.kind == R_COPY);
        let held = held.filter(|each| !adopted.contains(&self.name_of(each.symbol)));
        let held = held.map(|each| each.at..each.at + each.symbol.st_size as usize);
        let mut ranges = Vec::from_iter(self.segments(PT_LOAD, PF_W));
        for hole in self.segments(PT_GNU_RELRO, 0).chain(calls).chain(held) {
            let around =
                |range: Range<usize>| [range.start..range.end.min(hole.start), range.start.max(hole.end)..range.end];
            ranges = ranges.into_iter().flat_map(around).filter(|range| !range.is_empty()).collect();
        }
        ranges.extend(self.segments(PT_TLS, 0).filter(|locals| locals.start != 0 && !locals.is_empty()));
        ranges
    }
}
