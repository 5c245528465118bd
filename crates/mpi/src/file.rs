//! Files that the ranks of a communicator open together.

use std::cell::Cell;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use tutti_core::Info;
use tutti_datatype::{Datatype, Order};
use tutti_io::{Direction, Mode, Position, Representation, ViewSpec};

use crate::collective::Plan;
use crate::data::{datatype, packed_size};
use crate::job::Guarded;
use crate::{Buffer, BufferMut, Comm, Data, Request, Result, Start, Status};

/// How to open a [`File`].
///
/// ```
/// use tutti_mpi::{Access, ErrorKind, File};
///
/// tutti_mpi::testing::run(1, |world| {
///     let error = File::open(world, "no/such/file", Access::Read).unwrap_err();
///     assert_eq!(error.kind(), ErrorKind::NotFound);
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// To read. It must exist.
    Read,
    /// To read and write. It must exist.
    ReadWrite,
    /// To read and write, making it if need be. What it holds stays.
    Create,
    /// To read and write. It must not exist.
    CreateNew,
}

/// A file that the ranks of a communicator have open together.
///
/// ```
/// use tutti_mpi::{Access, File};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("ranks");
/// tutti_mpi::testing::run(3, move |world| {
///     let mut file = File::open(world, &path, Access::Create)?;
///     file.set_view::<u32>(0)?;
///     file.write_at_all(&[world.rank() as u32; 2], 2 * world.rank() as u64)?;
///     Ok(file.close()?)
/// });
/// ```
///
/// Items are stored as they are sent: in this machine's byte order, and without padding. An offset counts bytes, or
/// the items of the view once one is set. A read returns how many whole items it got, which is short only at the end
/// of the file. Where accesses of different ranks overlap, their bytes may mix unless the file is
/// [atomic](Self::set_atomic).
///
/// Dropping it closes it, but only [`close`](Self::close) waits for the other ranks and reports an error.
pub struct File(Guarded<Open>);

struct Open {
    core: Rc<tutti_io::File>,
    is_closed: Cell<bool>,
}

/// A number for the core. One that is too large stays too large for any file.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Who takes part in an access.
#[derive(Clone, Copy)]
enum By {
    One,
    All,
}

impl File {
    /// Opens the file at `path` (`MPI_File_open`). Collective.
    pub fn open(comm: &Comm, path: impl AsRef<Path>, access: Access) -> Result<Self> {
        Self::open_with_hints(comm, path, access, &[])
    }

    /// The same with MPI-IO's hints, such as `("striping_factor", "8")`. Unknown ones are ignored.
    pub fn open_with_hints(
        comm: &Comm,
        path: impl AsRef<Path>,
        access: Access,
        hints: &[(&str, &str)],
    ) -> Result<Self> {
        let mode = match access {
            Access::Read => Mode::READ_ONLY,
            Access::ReadWrite => Mode::READ_WRITE,
            Access::Create => Mode::READ_WRITE | Mode::CREATE,
            Access::CreateNew => Mode::READ_WRITE | Mode::CREATE | Mode::EXCLUSIVE,
        };
        let (path, mut info) = (path.as_ref(), Info::new());
        hints.iter().for_each(|(key, value)| info.set(key, value));
        comm.take_turn("open", |comm, job| {
            let core = job.rank.block_on(tutti_io::File::open(comm, Ok((path, mode, &info))))?;
            Ok(Self(Guarded::new(job, Open { core, is_closed: Cell::new(false) })))
        })
    }

    /// Closes the file. When it returns, every rank's writes are in it. Collective.
    pub fn close(self) -> Result<()> {
        self.0.call("close", |open, job| {
            open.is_closed.set(true);
            job.rank.block_on(open.core.close())
        })
    }

    /// Makes this rank see the file as items of `T`, from byte `start` on (`MPI_File_set_view`). Collective.
    pub fn set_view<T: Data>(&mut self, start: u64) -> Result<()> {
        self.view::<T>(start, stored::<T>())
    }

    /// Makes this rank see only its block of a row-major array of `T` that begins at byte `start`. The array has the
    /// lengths `whole`, and the block has the lengths `block` and its first item at `corner`. Collective.
    pub fn set_block_view<T: Data, const N: usize>(
        &mut self,
        start: u64,
        whole: [usize; N],
        block: [usize; N],
        corner: [usize; N],
    ) -> Result<()> {
        let [whole, block, corner] = [whole, block, corner].map(|lens| lens.map(|len| signed(len as u64)));
        let part = stored::<T>().and_then(|item| Datatype::subarray(&whole, &block, &corner, Order::C, &item));
        self.view::<T>(start, part)
    }

    fn view<T: Data>(&mut self, start: u64, filetype: Result<Datatype, tutti_datatype::Error>) -> Result<()> {
        let spec = || {
            let (displacement, representation) = (Some(signed(start)), Representation::Native);
            Ok((ViewSpec { displacement, etype: stored::<T>()?, filetype: filetype?, representation }, Info::new()))
        };
        self.perform("set_view", async |core| core.set_view(spec()).await)
    }

    /// Reads into `buffer` from `offset` (`MPI_File_read_at`).
    pub fn read_at<T: Data>(&self, buffer: &mut [T], offset: u64) -> Result<usize> {
        self.read("read_at", buffer, Position::At(signed(offset)), By::One)
    }

    /// Writes `data` at `offset` (`MPI_File_write_at`).
    pub fn write_at<T: Data>(&self, data: &[T], offset: u64) -> Result<()> {
        self.write("write_at", data, Position::At(signed(offset)), By::One)
    }

    /// The collective form of [`read_at`](Self::read_at), which is faster for scattered data.
    pub fn read_at_all<T: Data>(&self, buffer: &mut [T], offset: u64) -> Result<usize> {
        self.read("read_at_all", buffer, Position::At(signed(offset)), By::All)
    }

    /// The collective form of [`write_at`](Self::write_at), which is faster for scattered data.
    pub fn write_at_all<T: Data>(&self, data: &[T], offset: u64) -> Result<()> {
        self.write("write_at_all", data, Position::At(signed(offset)), By::All)
    }

    /// Reads at the position that all the ranks share, and moves it on (`MPI_File_read_shared`).
    pub fn read_shared<T: Data>(&self, buffer: &mut [T]) -> Result<usize> {
        self.read("read_shared", buffer, Position::Shared, By::One)
    }

    /// Writes at the position that all the ranks share, and moves it on (`MPI_File_write_shared`).
    pub fn write_shared<T: Data>(&self, data: &[T]) -> Result<()> {
        self.write("write_shared", data, Position::Shared, By::One)
    }

    /// Every rank reads at the shared position, in order of rank (`MPI_File_read_ordered`). Collective.
    pub fn read_ordered<T: Data>(&self, buffer: &mut [T]) -> Result<usize> {
        self.read("read_ordered", buffer, Position::Shared, By::All)
    }

    /// Every rank writes at the shared position, in order of rank (`MPI_File_write_ordered`). Collective.
    pub fn write_ordered<T: Data>(&self, data: &[T]) -> Result<()> {
        self.write("write_ordered", data, Position::Shared, By::All)
    }

    /// The length of the file in bytes.
    pub fn size(&self) -> Result<u64> {
        self.0.call("size", |open, _| open.core.size())
    }

    /// Cuts or extends the file to `bytes`. Collective.
    pub fn set_size(&self, bytes: u64) -> Result<()> {
        self.perform("set_size", async |core| core.set_size(signed(bytes)).await)
    }

    /// Sets whether each access takes effect as a whole (`MPI_File_set_atomicity`). Collective.
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        self.perform("set_atomic", async |core| core.set_atomic(is_atomic).await)
    }

    /// Waits until every rank's writes are in storage (`MPI_File_sync`). Collective.
    pub fn sync(&self) -> Result<()> {
        self.perform("sync", async |core| core.sync().await)
    }

    fn perform<R>(
        &self,
        name: &'static str,
        work: impl AsyncFnOnce(&Rc<tutti_io::File>) -> tutti_core::Result<R>,
    ) -> Result<R> {
        self.0.call(name, |open, job| job.rank.block_on(work(&open.core)))
    }

    fn read<T: Data>(&self, name: &'static str, buffer: &mut [T], position: Position, by: By) -> Result<usize> {
        let (base, count) = (buffer.as_mut_ptr().cast(), buffer.len());
        // SAFETY: the access ends within this call, and any bytes make items.
        let data = unsafe { tutti_io::Data::new(Direction::Read, base, count, &datatype::<T>()) };
        self.access(name, data, position, by).map(|bytes| bytes / packed_size::<T>())
    }

    fn write<T: Data>(&self, name: &'static str, data: &[T], position: Position, by: By) -> Result<()> {
        let (base, count) = (data.as_ptr().cast_mut().cast(), data.len());
        // SAFETY: the access ends within this call, and only reads.
        let data = unsafe { tutti_io::Data::new(Direction::Write, base, count, &datatype::<T>()) };
        self.access(name, data, position, by).map(drop)
    }

    fn access(
        &self,
        name: &'static str,
        data: tutti_core::Result<tutti_io::Data>,
        at: Position,
        by: By,
    ) -> Result<usize> {
        self.perform(name, async |core| match by {
            By::One => core.access(at, data?).await,
            By::All => core.access_all(at, data).await,
        })
    }
}

/// # Files
///
/// An independent access has no such form, since it needs no other rank and so would be done at once.
impl<'env> Start<'_, 'env> {
    /// Starts [`File::read_at_all`] (`MPI_File_iread_at_all`).
    pub fn read_at_all<B: BufferMut + 'env>(self, file: &File, buffer: B, offset: u64) -> Result<Request<(B, usize)>> {
        let note = |(_, count): &mut (B, usize), status: Status| *count = status.count::<B::Item>();
        self.operation("read_at_all", (buffer, 0), Some((Status::checked, note)), |plan, (buffer, _)| {
            // SAFETY: the maker of the plan vouches for the buffer, and any bytes make items.
            unsafe { file.start_all(plan, Direction::Read, buffer.as_mut(), offset) }
        })
    }

    /// Starts [`File::write_at_all`] (`MPI_File_iwrite_at_all`).
    pub fn write_at_all<B: Buffer + 'env>(self, file: &File, data: B, offset: u64) -> Result<Request<B>> {
        self.operation("write_at_all", data, None, |plan, data| {
            // SAFETY: the maker of the plan vouches for the data, which is only read.
            unsafe { file.start_all(plan, Direction::Write, std::ptr::from_ref(B::as_ref(data)).cast_mut(), offset) }
        })
    }
}

impl File {
    /// # Safety
    /// The items must be fit for `direction` until the access has ended.
    unsafe fn start_all<T: Data>(
        &self,
        plan: &Plan,
        direction: Direction,
        items: *mut [T],
        offset: u64,
    ) -> tutti_core::Result<tutti_core::Request> {
        // SAFETY: passed on to the caller.
        let data = unsafe { tutti_io::Data::new(direction, items.cast(), items.len(), &datatype::<T>()) };
        let work = self.0.within(plan.job)?.core.access_all(Position::At(signed(offset)), data);
        Ok(plan.job.rank.spawn_task(async {
            work.await.map_or_else(
                |error| Err(error).into(),
                |bytes| tutti_core::Status { bytes, ..tutti_core::Status::EMPTY },
            )
        }))
    }
}

/// A `T` as it lies in a file.
fn stored<T: Data>() -> Result<Datatype, tutti_datatype::Error> {
    Datatype::contiguous(packed_size::<T>() as i64, &datatype::<u8>())
}

impl Drop for File {
    fn drop(&mut self) {
        self.0.with(|open, job| {
            if !open.is_closed.get() {
                let core = open.core.clone();
                job.add_chore(async move { drop(core.close().await) });
            }
        });
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("File").finish_non_exhaustive()
    }
}
