//! The buffer arguments of collectives. Each function decodes one, on a rank where it is significant.

use tutti_core::Buffer;
use tutti_core::coll::Blocks;

use crate::abi;
use crate::datatype::Committed;
use crate::failure::{Failure, Result, fail};
use crate::kind::{Array, Choice, Counts, Displs, Lazy, LazyCount};

impl Choice {
    /// One block.
    #[inline(always)]
    pub fn block(self, count: LazyCount, datatype: &Lazy<Committed>) -> Result<Buffer> {
        self.of(count.get()?, &*datatype.get()?)
    }

    /// A block of `count` elements for each of `peers`.
    #[inline(always)]
    pub fn regular(self, count: LazyCount, datatype: &Lazy<Committed>, peers: u32) -> Result<Blocks> {
        let (count, datatype) = (count.get()?, datatype.get()?);
        // SAFETY: the caller of a procedure vouches for its buffers until the operation is complete.
        let blocks = unsafe { Blocks::regular(self.address, count, &datatype, peers) }?;
        if self.is_plain() || peers == 0 {
            return Ok(blocks);
        }
        self.check_special(count, &datatype)?;
        Ok(Blocks::equal(Self::inspect(self.address, count * peers as usize, &datatype)?, peers))
    }

    /// The blocks of a `v` call.
    pub fn varying(self, counts: &Counts, displs: &Displs, datatype: &Lazy<Committed>, peers: u32) -> Result<Blocks> {
        let (counts, displs) = (counts.counts(peers as usize)?, displs.entries(peers as usize)?);
        let datatype = datatype.get()?;
        if !self.is_plain() {
            self.check_special(counts.clone().max().unwrap_or(0), &datatype)?;
            let block = |(count, displ)| match (displ as isize).checked_mul(datatype.extent()) {
                Some(offset) => Self::inspect(self.address.wrapping_offset(offset), count, &datatype),
                None if count == 0 => Ok(Buffer::EMPTY),
                None => fail!(ERR_ARG, "displacement {displ} of {:?} lies outside memory", *datatype),
            };
            return counts.zip(displs).map(block).collect();
        }
        let blocks = counts.zip(displs.map(|displ| displ as isize));
        // SAFETY: as above.
        Ok(unsafe { Blocks::varying(self.address, blocks, &datatype) }?)
    }

    /// The blocks of a `w` call, whose displacements are in bytes. A block of no elements needs no datatype.
    pub fn typed(self, counts: &Counts, displs: &Displs, types: &Array<Lazy<Committed>>, peers: u32) -> Result<Blocks> {
        let peers = peers as usize;
        let block = |((count, displ), datatype): ((usize, i64), Lazy<Committed>)| match count {
            0 => Ok(Buffer::EMPTY),
            _ => self.displaced(displ as isize).of(count, &*datatype.get()?),
        };
        counts.counts(peers)?.zip(displs.entries(peers)?).zip(types.read(peers)?).map(block).collect()
    }

    /// `MPI_IN_PLACE` stays what it is, and so does a null pointer unless `bytes` may be an address.
    fn displaced(self, bytes: isize) -> Self {
        let stays = self.is_in_place() || self.address.is_null() && bytes < Self::FIRST_PAGE.end;
        if stays { self } else { Self { address: self.address.wrapping_offset(bytes), ..self } }
    }

    /// Whether this is `MPI_IN_PLACE`, and `comm` allows that.
    #[inline(always)]
    pub fn is_in_place_on(self, comm: &tutti_core::Comm) -> bool {
        self.is_in_place() && !comm.is_inter()
    }
}

/// Fails if a rank would receive into what it sends.
#[inline(always)]
pub fn check_apart(are_aliased: bool) -> Result<()> {
    if are_aliased { Err(aliased()) } else { Ok(()) }
}

#[cold]
fn aliased() -> Failure {
    let message = "sendbuf and recvbuf name the same memory: use MPI_IN_PLACE";
    let mut failure = Failure::new(abi::ERR_BUFFER, message.into());
    failure.0.is_repeatable = true;
    failure
}
