//! Files: their handles, life, views and queries.

mod access;
mod datarep;

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use tutti_export::mpi;
use tutti_io::{Mode, Representation, ViewSpec, Whence};

use self::access::Split;
use crate::abi::{self, Handle};
use crate::comm::Comm;
use crate::datatype::{self, Committed, Type};
use crate::errhandler::Errhandler;
use crate::failure::{Failure, Result, fail};
use crate::group::{self, Group};
use crate::info::{self, Hints, Info};
use crate::kind::{Aint, Deferred, InOut, Lazy, Out, Text, TextOut, value};
use crate::state::{rank, state};
use crate::table::{Kind, Table};

type Offset = i64;
/// A place for an `MPI_Aint` that is an `MPI_Count` in the `_c` twin.
type BytesOut = Out<Aint>;

/// What a rank remembers of files.
pub struct Files {
    pub open: Table<File>,
    /// The handler of `MPI_FILE_NULL`, which new files start with.
    pub errhandler: Rc<RefCell<Option<Errhandler>>>,
    registered: RefCell<Vec<Representation>>,
}

impl Files {
    pub fn new() -> Self {
        let (errhandler, registered) = Default::default();
        Self { open: Table::new(Kind::File), errhandler, registered }
    }

    pub fn find(&self, handle: Handle) -> Option<File> {
        self.open.find(handle)
    }
}

pub struct FileObject {
    core: Rc<tutti_io::File>,
    pub handle: Handle,
    /// `None` is the initial handler, which returns.
    pub errhandler: Rc<RefCell<Option<Errhandler>>>,
    split: RefCell<Option<Split>>,
}

pub type File = Rc<FileObject>;

/// An `MPI_File` is as wide as a pointer in every ABI.
const NULL: usize = abi::FILE_NULL as _;

value!(handle File: usize = |raw, name| state().files.open.get(Handle::try_from(raw).unwrap_or(Handle::MAX), name));

impl Lazy<File> {
    /// Where the file, which may be `MPI_FILE_NULL`, keeps its error handler.
    pub fn errhandler(&self) -> Result<Rc<RefCell<Option<Errhandler>>>> {
        Ok(if self.raw == NULL { state().files.errhandler.clone() } else { self.get()?.errhandler.clone() })
    }
}

const MODES: [(i32, Mode); 9] = [
    (abi::MODE_RDONLY, Mode::READ_ONLY),
    (abi::MODE_RDWR, Mode::READ_WRITE),
    (abi::MODE_WRONLY, Mode::WRITE_ONLY),
    (abi::MODE_CREATE, Mode::CREATE),
    (abi::MODE_EXCL, Mode::EXCLUSIVE),
    (abi::MODE_DELETE_ON_CLOSE, Mode::DELETE_ON_CLOSE),
    (abi::MODE_UNIQUE_OPEN, Mode::UNIQUE_OPEN),
    (abi::MODE_SEQUENTIAL, Mode::SEQUENTIAL),
    (abi::MODE_APPEND, Mode::APPEND),
];

fn amode_of(mode: Mode) -> i32 {
    MODES.iter().filter(|(_, flag)| mode.contains(*flag)).map(|(bit, _)| bit).sum()
}

fn mode_of(amode: i32) -> Result<Mode> {
    let mode = MODES.iter().filter(|(bit, _)| amode & bit != 0).map(|&(_, flag)| flag).collect();
    if amode_of(mode) != amode {
        fail!(ERR_AMODE, "amode is {amode:#x}, which has bits that are no access mode");
    }
    Ok(mode)
}

fn whence_of(whence: i32) -> Result<Whence> {
    match whence {
        abi::SEEK_SET => Ok(Whence::Start),
        abi::SEEK_CUR => Ok(Whence::Current),
        abi::SEEK_END => Ok(Whence::End),
        _ => fail!(ERR_ARG, "whence is {whence}, and not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"),
    }
}

fn path(name: &Text) -> &Path {
    Path::new(OsStr::from_bytes(&name.0))
}

/// The arguments of a collective call, whose failure the other ranks are to hear of.
fn for_all<T>(decode: impl FnOnce() -> Result<T>) -> tutti_core::Result<T> {
    decode().map_err(|failure: Failure| failure.to_core())
}

fn wait<T>(work: impl Future<Output = tutti_core::Result<T>>) -> Result<T> {
    Ok(rank().block_on(work)?)
}

#[mpi(File_open, collective)]
fn open(comm: Comm, filename: Text, amode: i32, info: Hints, fh: Out<File>) -> Result<()> {
    fh.set(NULL);
    let arguments = for_all(|| Ok((path(&filename), mode_of(amode)?, &info.0)));
    let files = &state().files;
    let core = wait(tutti_io::File::open(&comm.core, arguments))?;
    let errhandler = Rc::new(RefCell::clone(&files.errhandler));
    let object = |handle| Rc::new(FileObject { core, handle, errhandler, split: RefCell::default() });
    fh.give(files.open.insert_with(object)? as usize)
}

#[mpi(File_close)]
fn close(fh: InOut<File>) -> Result<()> {
    let file = fh.get()?;
    let closed = wait(file.core.close());
    state().files.open.remove(file.handle);
    fh.set(NULL);
    closed.map_err(|failure| failure.on_file(&file))
}

#[mpi(File_delete)]
fn delete(filename: Text, _info: Hints) -> Result<()> {
    Ok(tutti_io::delete(rank().alone(), path(&filename))?)
}

#[mpi(File_set_size)]
fn set_size(fh: File, size: Offset) -> Result<()> {
    wait(fh.core.set_size(size))
}

#[mpi(File_preallocate)]
fn preallocate(fh: File, size: Offset) -> Result<()> {
    wait(fh.core.preallocate(size))
}

#[mpi(File_get_size)]
fn get_size(fh: File, size: Out<Offset>) -> Result<()> {
    size.give(fh.core.size()? as i64)
}

#[mpi(File_sync)]
fn sync(fh: File) -> Result<()> {
    wait(fh.core.sync())
}

#[mpi(File_get_group)]
fn get_group(fh: File, group: Out<Group>) -> Result<()> {
    group.give(group::insert(fh.core.comm().group().clone(), fh.core.comm().session())?)
}

#[mpi(File_get_amode)]
fn get_amode(fh: File, amode: Out<i32>) -> Result<()> {
    amode.give(amode_of(fh.core.mode()))
}

#[mpi(File_set_info)]
fn set_info(fh: File, info: Lazy<Hints>) -> Result<()> {
    wait(fh.core.set_info(for_all(|| Ok(info.get()?.0))))
}

#[mpi(File_get_info)]
fn get_info(fh: File, info_used: Out<Info>) -> Result<()> {
    info_used.give(info::insert(fh.core.info())?)
}

#[mpi(File_set_atomicity)]
fn set_atomicity(fh: File, flag: bool) -> Result<()> {
    wait(fh.core.set_atomic(flag))
}

#[mpi(File_get_atomicity)]
fn get_atomicity(fh: File, flag: Out<bool>) -> Result<()> {
    flag.give(fh.core.is_atomic())
}

#[mpi(File_set_view)]
fn set_view(
    fh: File,
    disp: Offset,
    etype: Lazy<Committed>,
    filetype: Lazy<Committed>,
    datarep: Deferred<Text>,
    info: Lazy<Hints>,
) -> Result<()> {
    wait(fh.core.set_view(for_all(|| {
        let (etype, filetype) = (etype.get()?.clone(), filetype.get()?.clone());
        let displacement = (disp != abi::DISPLACEMENT_CURRENT).then_some(disp);
        Ok((ViewSpec { displacement, etype, filetype, representation: datarep::named(&datarep.0?)? }, info.get()?.0))
    })))
}

#[mpi(File_get_view)]
fn get_view(fh: File, disp: Out<Offset>, etype: Out<Type>, filetype: Out<Type>, datarep: TextOut) -> Result<()> {
    let view = fh.core.view_spec();
    datarep.write(view.representation.name(), abi::MAX_DATAREP_STRING)?;
    disp.set(view.displacement.unwrap_or(abi::DISPLACEMENT_CURRENT));
    etype.set(datatype::handle_of(&view.etype)?);
    filetype.give(datatype::handle_of(&view.filetype)?)
}

#[mpi(File_get_type_extent)]
fn get_type_extent(fh: File, datatype: Type, extent: BytesOut) -> Result<()> {
    extent.give(fh.core.view_spec().representation.in_file(&datatype.core)?.extent() as i64)
}

#[mpi(File_get_byte_offset)]
fn get_byte_offset(fh: File, offset: Offset, disp: Out<Offset>) -> Result<()> {
    disp.give(fh.core.byte_offset(offset)? as i64)
}

#[mpi(File_seek)]
fn seek(fh: File, offset: Offset, whence: i32) -> Result<()> {
    Ok(fh.core.seek(offset, whence_of(whence)?)?)
}

#[mpi(File_seek_shared)]
fn seek_shared(fh: File, offset: Offset, whence: i32) -> Result<()> {
    wait(fh.core.seek_shared(for_all(|| Ok((offset, whence_of(whence)?)))))
}

#[mpi(File_get_position)]
fn get_position(fh: File, offset: Out<Offset>) -> Result<()> {
    offset.give(fh.core.position()?)
}

#[mpi(File_get_position_shared)]
fn get_position_shared(fh: File, offset: Out<Offset>) -> Result<()> {
    offset.give(wait(fh.core.shared_position())?)
}
