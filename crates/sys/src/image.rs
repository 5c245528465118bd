//! The program and its libraries as they lie in memory.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, mem, ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym, PF_W, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, PT_TLS, dl_phdr_info};
use object::NativeEndian;
use object::elf::{
    self, DT_FINI_ARRAY, DT_FINI_ARRAYSZ, DT_INIT, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, DT_JMPREL, DT_NULL, DT_PLTGOT,
    DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_STRTAB, DT_SYMTAB, DynamicTag, RelocationType,
};
use rustix::mm::{MprotectFlags, mprotect};

/// The relocation that moves a library's variable into the program.
const R_COPY: RelocationType = if cfg!(target_arch = "x86_64") { elf::R_X86_64_COPY } else { elf::R_AARCH64_COPY };
/// The loader's own words at the start of the table of called functions.
const RESERVED_SLOTS: usize = 3;
/// Asks `dladdr1` for a symbol's entry.
const RTLD_DL_SYMENT: c_int = 1;

type Dyn = elf::Dyn64<NativeEndian>;
type Rela = elf::Rela64<NativeEndian>;
type Words = *mut *mut c_char;
type Constructor = unsafe extern "C" fn(c_int, Words, Words);

unsafe extern "C" {
    static environ: Words;
}

/// Where the loader finds `name`; null if no loaded file has it.
pub fn address_of(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }
}

/// The bytes of the variable that the loader finds for `name`.
pub fn span_of(name: &CStr) -> Option<Range<usize>> {
    let (start, mut symbol) = (address_of(name), ptr::null_mut());
    // SAFETY: all zeros is a valid description, and the loader gives a symbol's entry or null.
    unsafe {
        libc::dladdr1(start, &mut mem::zeroed(), &mut symbol, RTLD_DL_SYMENT);
        symbol.cast::<Elf64_Sym>().as_ref().map(|symbol| start.addr()..start.addr() + symbol.st_size as usize)
    }
}

/// One file. It must not be unloaded while this is used.
pub struct Image {
    /// Empty for the program.
    pub path: &'static Path,
    base: usize,
    headers: &'static [Elf64_Phdr],
    /// The calling thread's block of thread-local variables.
    locals: usize,
}

struct Relocation {
    at: usize,
    kind: RelocationType,
    symbol: &'static Elf64_Sym,
}

impl Image {
    /// The program, and then its libraries.
    pub fn all() -> Vec<Self> {
        unsafe extern "C" fn note(info: *mut dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
            // SAFETY: the loader describes a loaded file, and `all` is the vector below.
            unsafe {
                let dl_phdr_info { dlpi_addr, dlpi_name, dlpi_phdr, dlpi_phnum, dlpi_tls_data, .. } = *info;
                let path = Path::new(OsStr::from_bytes(CStr::from_ptr(dlpi_name).to_bytes()));
                let headers = slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into());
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

    /// Whether it is one of Tutti's own libraries.
    pub fn is_of_tutti(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"libmpi") || name.starts_with(b"libtutti")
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

    /// The entry of the dynamic section that has `tag`.
    fn place_of(&self, tag: DynamicTag) -> Option<*mut Dyn> {
        let entries = self.segments(PT_DYNAMIC, 0).next()?.step_by(size_of::<Dyn>()).map(|at| at as *mut Dyn);
        // SAFETY: the segment is a table of such entries.
        let tag_of = |entry: &*mut Dyn| unsafe { (**entry).d_tag.get(NativeEndian) };
        entries.take_while(|entry| tag_of(entry) != DT_NULL).find(|entry| tag_of(entry) == tag)
    }

    fn entry(&self, tag: DynamicTag) -> Option<usize> {
        // SAFETY: as above.
        self.place_of(tag).map(|entry| unsafe { (*entry).d_val.get(NativeEndian) } as usize)
    }

    /// The loader adds the base to some entries and not to others.
    fn address(&self, tag: DynamicTag) -> Option<usize> {
        self.entry(tag).map(|value| if value < self.base { self.base + value } else { value })
    }

    /// A table of relocations or of addresses.
    fn table<Row>(&self, start: DynamicTag, bytes: DynamicTag) -> &'static [Row] {
        let Some((start, bytes)) = self.address(start).zip(self.entry(bytes)) else { return &[] };
        // SAFETY: the two entries describe loaded memory.
        unsafe { slice::from_raw_parts(start as *const _, bytes / size_of::<Row>()) }
    }

    fn relocations(&self) -> impl Iterator<Item = Relocation> {
        let symbols = self.address(DT_SYMTAB).unwrap_or(0) as *const Elf64_Sym;
        let rows = self.table::<Rela>(DT_RELA, DT_RELASZ).iter().chain(self.table(DT_JMPREL, DT_PLTRELSZ));
        rows.filter(|row| row.r_sym(NativeEndian, false) != 0).map(move |row| Relocation {
            at: self.base + row.r_offset.get(NativeEndian) as usize,
            kind: row.r_type(NativeEndian, false),
            // SAFETY: a relocation holds the index of a symbol.
            symbol: unsafe { &*symbols.add(row.r_sym(NativeEndian, false) as usize) },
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

    /// The variables of libraries that the loader has moved into this program, by name.
    pub fn held(&self) -> impl Iterator<Item = (&'static [u8], Range<usize>)> {
        let held = self.relocations().filter(|each| each.kind == R_COPY);
        held.map(|each| (self.name_of(each.symbol), each.at..each.at + each.symbol.st_size as usize))
    }

    /// Whether this library exports `name`.
    pub fn defines(&self, name: &[u8]) -> bool {
        let (Ok(path), Ok(name)) = (CString::new(self.path.as_os_str().as_bytes()), CString::new(name)) else {
            return false;
        };
        // SAFETY: both are strings, and the library is loaded already.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            !library.is_null() && self.contains(libc::dlsym(library, name.as_ptr()).addr())
        }
    }

    /// Whether it has more than the one constructor and one destructor of the compiler's start-up code.
    pub fn has_own_constructors(&self) -> bool {
        self.table::<usize>(DT_INIT_ARRAY, DT_INIT_ARRAYSZ).len() > 1
            || self.table::<usize>(DT_FINI_ARRAY, DT_FINI_ARRAYSZ).len() > 1
    }

    /// Calls the functions that run before `main`.
    ///
    /// # Safety
    /// Its variables must be as those expect them, and the arguments fit for them.
    pub unsafe fn construct(&self, argc: c_int, argv: Words) {
        for at in self.address(DT_INIT).into_iter().chain(self.table(DT_INIT_ARRAY, DT_INIT_ARRAYSZ).iter().copied()) {
            // SAFETY: this is what the C library does for a process.
            unsafe { mem::transmute::<usize, Constructor>(at)(argc, argv, environ) };
        }
    }

    /// Calls those that run at exit.
    ///
    /// # Safety
    /// Its variables must have been constructed.
    pub unsafe fn destruct(&self) {
        for &at in self.table(DT_FINI_ARRAY, DT_FINI_ARRAYSZ).iter().rev() {
            // SAFETY: as above.
            unsafe { mem::transmute::<usize, unsafe extern "C" fn()>(at)() };
        }
    }

    /// Keeps the loader from calling those when the process exits.
    pub fn forget_destructors(&self) -> io::Result<()> {
        let Some(entry) = self.place_of(DT_FINI_ARRAYSZ) else { return Ok(()) };
        let page = rustix::param::page_size();
        // SAFETY: the loader reads the size of their table from this entry at exit, and not before.
        unsafe {
            mprotect(entry.map_addr(|at| at / page * page).cast(), page, MprotectFlags::READ | MprotectFlags::WRITE)?;
            (*entry).d_val.set(NativeEndian, 0);
        }
        Ok(())
    }

    /// Where its own variables are, with the calling thread's. Those that it holds for libraries do not count.
    pub fn variables(&self) -> Vec<Range<usize>> {
        let slots = RESERVED_SLOTS + self.table::<Rela>(DT_JMPREL, DT_PLTRELSZ).len();
        let calls = self.address(DT_PLTGOT).map(|start| start..start + slots * size_of::<usize>());
        let held = self.held().map(|(_, range)| range);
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
