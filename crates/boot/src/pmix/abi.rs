//! The few types and functions of `libpmix` that we use, as they are from version 3.2 on.

use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use libloading::Library;

pub type Status = c_int;

/// The rank under which facts of the whole job are kept.
pub const WHOLE_JOB: u32 = u32::MAX - 1;
/// The scope of a value that every process may read.
pub const GLOBAL: u8 = 3;
pub const KEY_BYTES: usize = 512;

const BOOL: u16 = 1;
const STRING: u16 = 3;
const INT: u16 = 6;
const UINT32: u16 = 14;
const BYTES: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub job: [u8; 256],
    pub rank: u32,
}

/// A tagged union, of which no member that we use is more than two words.
#[repr(C)]
#[derive(Default)]
pub struct Value<'a> {
    kind: u16,
    words: [usize; 3],
    borrows: PhantomData<&'a [u8]>,
}

#[repr(C)]
pub struct Info<'a> {
    key: [u8; KEY_BYTES],
    flags: u32,
    value: Value<'a>,
}

/// The question and the answer of a look-up.
#[repr(C)]
pub struct Published {
    pub owner: Process,
    pub key: [u8; KEY_BYTES],
    pub value: Value<'static>,
}

#[repr(C)]
pub struct App<'a> {
    pub program: *const c_char,
    pub arguments: *const *const c_char,
    pub environment: *const *const c_char,
    pub folder: *const c_char,
    pub count: c_int,
    pub info: *const Info<'a>,
    pub info_count: usize,
}

const _: () = assert!(size_of::<Process>() == 260 && size_of::<Value>() == 32 && size_of::<Info>() == 552);

#[derive(Debug)]
pub struct Api {
    pub init: unsafe extern "C" fn(*mut Process, *const Info, usize) -> Status,
    pub finalize: unsafe extern "C" fn(*const Info, usize) -> Status,
    pub abort: Abort,
    pub put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> Status,
    pub commit: unsafe extern "C" fn() -> Status,
    pub fence: unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> Status,
    pub get: unsafe extern "C" fn(*const Process, *const c_char, *const Info, usize, *mut *mut Value) -> Status,
    pub spawn: unsafe extern "C" fn(*const Info, usize, *const App, usize, *mut [u8; 256]) -> Status,
    pub publish: unsafe extern "C" fn(*const Info, usize) -> Status,
    pub lookup: unsafe extern "C" fn(*mut Published, usize, *const Info, usize) -> Status,
    pub unpublish: unsafe extern "C" fn(*const *const c_char, *const Info, usize) -> Status,
    pub error_string: unsafe extern "C" fn(Status) -> *const c_char,
}

impl Api {
    pub fn load() -> Result<Self, libloading::Error> {
        // SAFETY: the fields have the signatures that the PMIx standard gives, and the library is never unloaded.
        unsafe {
            let library = ManuallyDrop::new(Library::new("libpmix.so.2")?);
            Ok(Self {
                init: *library.get(b"PMIx_Init")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                abort: *library.get(b"PMIx_Abort")?,
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence: *library.get(b"PMIx_Fence")?,
                get: *library.get(b"PMIx_Get")?,
                spawn: *library.get(b"PMIx_Spawn")?,
                publish: *library.get(b"PMIx_Publish")?,
                lookup: *library.get(b"PMIx_Lookup")?,
                unpublish: *library.get(b"PMIx_Unpublish")?,
                error_string: *library.get(b"PMIx_Error_string")?,
            })
        }
    }
}

/// A value that the library gave us.
pub enum Answer {
    Number(u32),
    Bytes(Vec<u8>),
    Other,
}

impl<'a> Value<'a> {
    pub fn yes() -> Self {
        Self { kind: BOOL, words: [1, 0, 0], ..Self::default() }
    }

    pub fn int(value: u16) -> Self {
        Self { kind: INT, words: [value.into(), 0, 0], ..Self::default() }
    }

    pub fn text(text: &'a CStr) -> Self {
        Self { kind: STRING, words: [text.as_ptr().expose_provenance(), 0, 0], ..Self::default() }
    }

    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { kind: BYTES, words: [bytes.as_ptr().expose_provenance(), bytes.len(), 0], ..Self::default() }
    }

    /// Copies the value and frees what it points to.
    ///
    /// # Safety
    /// The library must have filled it in.
    pub unsafe fn into_answer(self) -> Answer {
        let data = ptr::with_exposed_provenance_mut::<u8>(self.words[0]);
        // SAFETY: the library allocates strings and byte objects with `malloc`, and leaves them to us.
        unsafe {
            let bytes = match self.kind {
                UINT32 => return Answer::Number(self.words[0] as u32),
                STRING | BYTES if data.is_null() => Vec::new(),
                STRING => CStr::from_ptr(data.cast()).to_bytes().to_vec(),
                BYTES => slice::from_raw_parts(data, self.words[1]).to_vec(),
                _ => return Answer::Other,
            };
            libc::free(data.cast());
            Answer::Bytes(bytes)
        }
    }
}

impl<'a> Info<'a> {
    pub fn new(key: &CStr, value: Value<'a>) -> Self {
        Self { key: padded(key), flags: 0, value }
    }
}

/// A key as the library's structures hold it. It must fit.
pub fn padded(key: &CStr) -> [u8; KEY_BYTES] {
    let mut field = [0; KEY_BYTES];
    field[..=key.count_bytes()].copy_from_slice(key.to_bytes_with_nul());
    field
}

pub type Abort = unsafe extern "C" fn(c_int, *const c_char, *const Process, usize) -> Status;
