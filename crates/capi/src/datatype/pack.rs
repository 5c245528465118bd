//! Packing into and out of the user's own buffers, natively and in external32.

use tutti_datatype::{Basic, Datatype};
use tutti_export::mpi;

use super::{Committed, Type};
use crate::abi;
use crate::comm::Comm;
use crate::failure::{Result, fail};
use crate::kind::{BytePosition, Choice, Count, CountOut, Extent, Position, RecvBuf, SendBuf, Text, non_negative};

static BYTE: Datatype = Datatype::basic(Basic::Byte);

/// An `MPI_Aint` result that is an `MPI_Count` in the `_c` twin.
type BytesOut = CountOut;

fn packed_size(count: usize, element: usize) -> Result<usize> {
    match count.checked_mul(element).filter(|&bytes| isize::try_from(bytes).is_ok()) {
        Some(bytes) => Ok(bytes),
        None => fail!(ERR_COUNT, "a count of {count} with {element} bytes each does not fit in 64 bits"),
    }
}

/// Takes the next `bytes` of the buffer `packed`, which has `size`: moves `position` on and returns their address.
fn advance(packed: Choice, size: usize, position: &Position, bytes: usize) -> Result<Choice> {
    let start = non_negative(abi::ERR_ARG, "position", position.get())?;
    if bytes == 0 {
        return Ok(packed);
    }
    if packed.address.is_null() {
        fail!(ERR_ARG, "{} is a null pointer", packed.name);
    }
    if start + bytes > size {
        fail!(ERR_TRUNCATE, "{} has {size} bytes, too few for {bytes} at position {start}", packed.name);
    }
    position.give(start + bytes)?;
    Ok(Choice { address: packed.address.wrapping_add(start), ..packed })
}

fn require_external32(datarep: &Text) -> Result<()> {
    if datarep.0 != b"external32" {
        fail!(ERR_UNSUPPORTED_DATAREP, "datarep is \"{}\" and not \"external32\"", datarep.0.escape_ascii());
    }
    Ok(())
}

#[mpi(Pack)]
fn pack(
    inbuf: SendBuf,
    incount: Count,
    datatype: Committed,
    outbuf: RecvBuf,
    outsize: Count,
    position: Position,
    _comm: Comm,
) -> Result<()> {
    let data = inbuf.of(incount, &datatype)?;
    advance(outbuf, outsize, &position, data.len())?.of(data.len(), &BYTE)?.copy_from(&data);
    Ok(())
}

#[mpi(Unpack)]
fn unpack(
    inbuf: SendBuf,
    insize: Count,
    position: Position,
    outbuf: RecvBuf,
    outcount: Count,
    datatype: Committed,
    _comm: Comm,
) -> Result<()> {
    let room = outbuf.of(outcount, &datatype)?;
    room.copy_from(&advance(inbuf, insize, &position, room.len())?.of(room.len(), &BYTE)?);
    Ok(())
}

#[mpi(Pack_size)]
fn pack_size(incount: Count, datatype: Type, _comm: Comm, size: CountOut) -> Result<()> {
    size.give_or_undefined(incount.checked_mul(datatype.core.size()).map(|bytes| bytes as u64))
}

#[mpi(Pack_external)]
fn pack_external(
    datarep: Text,
    inbuf: SendBuf,
    incount: Count,
    datatype: Committed,
    outbuf: RecvBuf,
    outsize: Extent,
    position: BytePosition,
) -> Result<()> {
    require_external32(&datarep)?;
    let (data, bytes) = (inbuf.mirror(incount, &datatype)?, packed_size(incount, datatype.external32_size())?);
    let outsize = non_negative(abi::ERR_ARG, "outsize", outsize as i64)?;
    let out = advance(outbuf, outsize, &position, bytes)?.mirror(bytes, &BYTE)?;
    // SAFETY: the caller promises the elements, and `advance` found room for them.
    unsafe { datatype.pack_external32(data.base, incount, out.base) };
    out.write_back();
    Ok(())
}

#[mpi(Unpack_external)]
fn unpack_external(
    datarep: Text,
    inbuf: SendBuf,
    insize: Extent,
    position: BytePosition,
    outbuf: RecvBuf,
    outcount: Count,
    datatype: Committed,
) -> Result<()> {
    require_external32(&datarep)?;
    let (room, bytes) = (outbuf.mirror(outcount, &datatype)?, packed_size(outcount, datatype.external32_size())?);
    let insize = non_negative(abi::ERR_ARG, "insize", insize as i64)?;
    let from = advance(inbuf, insize, &position, bytes)?.mirror(bytes, &BYTE)?;
    // SAFETY: the caller promises room for the elements, and `advance` found their bytes.
    unsafe { datatype.unpack_external32(room.base, outcount, from.base) };
    room.write_back();
    Ok(())
}

#[mpi(Pack_external_size)]
fn pack_external_size(datarep: Text, incount: Count, datatype: Type, size: BytesOut) -> Result<()> {
    require_external32(&datarep)?;
    size.give(packed_size(incount, datatype.core.external32_size())?)
}
