//! Reading and writing. A read and a write are declared apart because only one of them has a `const` buffer.

use tutti_core::Status;
use tutti_export::mpi;
use tutti_io::Data;
use tutti_io::Direction::{self, Read, Write};
use tutti_io::Position::{self, At, Individual, Shared};

use super::{File, Offset, for_all, wait};
use crate::datatype::Committed;
use crate::failure::{Result, fail};
use crate::kind::{Choice, Lazy, LazyCount, Out, RecvBuf, SendBuf, StatusOut};
use crate::request::Request;
use crate::state::rank;

/// Which ranks make a call.
#[derive(Clone, Copy)]
enum Callers {
    One,
    All,
}

use Callers::{All, One};

/// Which pair of procedures a split collective access is of.
#[derive(Clone, Copy, PartialEq)]
enum Pair {
    At,
    All,
    Ordered,
}

/// A split collective access that has begun.
pub struct Split {
    kind: (Direction, Pair),
    request: tutti_core::Request,
}

/// The arguments of an access. They are checked late, so that the other ranks of a collective one hear of a mistake.
struct Access(Direction, Position, Choice, LazyCount, Lazy<Committed>);

fn status_of(moved: tutti_core::Result<usize>) -> Status {
    Status { bytes: moved.clone().unwrap_or(0), error: moved.err(), ..Status::EMPTY }
}

impl Access {
    fn data(&self) -> Result<Data> {
        let Self(direction, _, buf, count, datatype) = self;
        let (count, datatype) = (count.get()?, datatype.get()?);
        let buffer = buf.of(count, &datatype)?;
        // SAFETY: it has just been made of these.
        Ok(unsafe { Data::of(*direction, buffer, buf.address, count, &datatype) })
    }

    fn perform(&self, callers: Callers, file: &File) -> Result<Status> {
        let moved = match callers {
            One => wait(file.core.access(self.1, self.data()?)),
            All => wait(file.core.access_all(self.1, for_all(|| self.data()))),
        };
        Ok(status_of(Ok(moved?)))
    }

    fn run(self, callers: Callers, file: &File, status: &StatusOut) -> Result<()> {
        status.give(self.perform(callers, file).unwrap_or_else(|failure| status_of(Err(failure.to_core()))))
    }

    /// What needs no other rank is done at once, and so is an ordered access, which later calls must find complete.
    fn begin(&self, callers: Callers, file: &File) -> Result<tutti_core::Request> {
        if matches!((callers, self.1), (One, _) | (_, Shared)) {
            return self.perform(callers, file).map(tutti_core::Request::done);
        }
        let data = for_all(|| self.data());
        let mistake = data.as_ref().err().cloned();
        let work = file.core.access_all(self.1, data);
        let request = rank().spawn_task(async { status_of(work.await) });
        mistake.map_or(Ok(request), |error| Err(error.into()))
    }

    fn start(self, callers: Callers, file: File, request: &Out<Request>) -> Result<()> {
        request.track_on_file(self.begin(callers, &file)?, file)
    }

    fn split(self, file: &File) -> Result<()> {
        if file.split.borrow().is_some() {
            fail!(ERR_IO, "fh has a split collective access that has not been ended");
        }
        let pair = match self.1 {
            At(_) => Pair::At,
            Individual => Pair::All,
            Shared => Pair::Ordered,
        };
        file.split.replace(Some(Split { kind: (self.0, pair), request: self.begin(All, file)? }));
        Ok(())
    }
}

fn end(kind: (Direction, Pair), file: &File, status: &StatusOut) -> Result<()> {
    let Some(split) = file.split.borrow_mut().take_if(|split| split.kind == kind) else {
        fail!(ERR_IO, "fh has no split collective access of this kind to end");
    };
    status.give(rank().block_on(split.request))
}

#[mpi(
    File_read(One, Individual),
    File_read_all(All, Individual),
    File_read_shared(One, Shared),
    File_read_ordered(All, Shared)
)]
fn read(
    callers: Callers,
    at: Position,
    fh: File,
    buf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    status: StatusOut,
) -> Result<()> {
    Access(Read, at, buf, count, datatype).run(callers, &fh, &status)
}

#[mpi(File_read_at(One), File_read_at_all(All))]
fn read_at(
    callers: Callers,
    fh: File,
    offset: Offset,
    buf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    status: StatusOut,
) -> Result<()> {
    Access(Read, At(offset), buf, count, datatype).run(callers, &fh, &status)
}

#[mpi(File_iread(One, Individual), File_iread_all(All, Individual), File_iread_shared(One, Shared))]
fn iread(
    callers: Callers,
    at: Position,
    fh: File,
    buf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    request: Out<Request>,
) -> Result<()> {
    Access(Read, at, buf, count, datatype).start(callers, fh, &request)
}

#[mpi(File_iread_at(One), File_iread_at_all(All))]
fn iread_at(
    callers: Callers,
    fh: File,
    offset: Offset,
    buf: RecvBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    request: Out<Request>,
) -> Result<()> {
    Access(Read, At(offset), buf, count, datatype).start(callers, fh, &request)
}

#[mpi(File_read_all_begin(Individual), File_read_ordered_begin(Shared))]
fn read_begin(at: Position, fh: File, buf: RecvBuf, count: LazyCount, datatype: Lazy<Committed>) -> Result<()> {
    Access(Read, at, buf, count, datatype).split(&fh)
}

#[mpi(File_read_at_all_begin)]
fn read_at_begin(fh: File, offset: Offset, buf: RecvBuf, count: LazyCount, datatype: Lazy<Committed>) -> Result<()> {
    Access(Read, At(offset), buf, count, datatype).split(&fh)
}

#[mpi(File_read_at_all_end(Pair::At), File_read_all_end(Pair::All), File_read_ordered_end(Pair::Ordered))]
fn read_end(pair: Pair, fh: File, _buf: RecvBuf, status: StatusOut) -> Result<()> {
    end((Read, pair), &fh, &status)
}

#[mpi(
    File_write(One, Individual),
    File_write_all(All, Individual),
    File_write_shared(One, Shared),
    File_write_ordered(All, Shared)
)]
fn write(
    callers: Callers,
    at: Position,
    fh: File,
    buf: SendBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    status: StatusOut,
) -> Result<()> {
    Access(Write, at, buf, count, datatype).run(callers, &fh, &status)
}

#[mpi(File_write_at(One), File_write_at_all(All))]
fn write_at(
    callers: Callers,
    fh: File,
    offset: Offset,
    buf: SendBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    status: StatusOut,
) -> Result<()> {
    Access(Write, At(offset), buf, count, datatype).run(callers, &fh, &status)
}

#[mpi(File_iwrite(One, Individual), File_iwrite_all(All, Individual), File_iwrite_shared(One, Shared))]
fn iwrite(
    callers: Callers,
    at: Position,
    fh: File,
    buf: SendBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    request: Out<Request>,
) -> Result<()> {
    Access(Write, at, buf, count, datatype).start(callers, fh, &request)
}

#[mpi(File_iwrite_at(One), File_iwrite_at_all(All))]
fn iwrite_at(
    callers: Callers,
    fh: File,
    offset: Offset,
    buf: SendBuf,
    count: LazyCount,
    datatype: Lazy<Committed>,
    request: Out<Request>,
) -> Result<()> {
    Access(Write, At(offset), buf, count, datatype).start(callers, fh, &request)
}

#[mpi(File_write_all_begin(Individual), File_write_ordered_begin(Shared))]
fn write_begin(at: Position, fh: File, buf: SendBuf, count: LazyCount, datatype: Lazy<Committed>) -> Result<()> {
    Access(Write, at, buf, count, datatype).split(&fh)
}

#[mpi(File_write_at_all_begin)]
fn write_at_begin(fh: File, offset: Offset, buf: SendBuf, count: LazyCount, datatype: Lazy<Committed>) -> Result<()> {
    Access(Write, At(offset), buf, count, datatype).split(&fh)
}

#[mpi(File_write_at_all_end(Pair::At), File_write_all_end(Pair::All), File_write_ordered_end(Pair::Ordered))]
fn write_end(pair: Pair, fh: File, _buf: SendBuf, status: StatusOut) -> Result<()> {
    end((Write, pair), &fh, &status)
}
