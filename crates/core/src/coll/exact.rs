//! Exact sums: of vectors element by element, and of an array that is divided among the ranks.
//!
//! A reduction first runs on [pairs](pair), which is twice the data. The ranks then agree on the elements for which those
//! were not enough, and run it again for these on accumulators. Either way a result is the exact sum rounded once, so
//! the order of additions does not show. An allreduce of few terms gathers them instead, and each rank adds them up.

use std::pin::Pin;

use tutti_datatype::exact::{self, Format, OfNumbers, OfProducts, pair};
use tutti_datatype::{Basic, Datatype, Op};

use super::values::values;
use super::{
    Allgather, Allreduce, Blocks, Call, Collective, FastPath, Packed, Reduce, ReduceScatter, Reduction, Root, Scan,
};
use crate::{Buffer, Comm, Result, fail};

/// How many numbers go through at a time, as pairs and as accumulators.
const SEGMENT: usize = 16 << 10;
const BATCH: usize = 256;
/// The most bytes of all the ranks' terms that are gathered.
const GATHERED_BYTES: usize = 256;

/// Which ranks get which sums.
#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    Allreduce,
    Reduce(Root),
    Scan {
        is_inclusive: bool,
    },
    /// With the bytes that each rank gets, unless they all get the same.
    ReduceScatter(Option<&'a [usize]>),
}

/// It is boxed, since it is a part of the collectives that it runs.
pub(super) fn run<'a>(
    call: &'a Call,
    shape: Shape<'a>,
    send: &'a Buffer,
    recv: &'a Buffer,
    format: Format,
) -> Pin<Box<dyn Future<Output = Result<()>> + 'a>> {
    Box::pin(async move {
        if matches!(shape, Shape::Allreduce) && is_gathered(call.comm(), send) {
            let table = call.scratch(call.comm().size() as usize * send.len())?;
            Allgather { send: Some(send.clone()), recv: Blocks::equal(table.clone(), call.comm().size()) }
                .run(call)
                .await?;
            add_up(format, &table, recv);
            return Ok(());
        }
        let (packed, reduction) = (Packed::new(call, send, recv)?, Reduction::of_pairs());
        let (input, output) = (packed.operands(&reduction).input, packed.operands(&reduction).output);
        let (len, sum) = (input.len().max(output.len()), Sum { call, shape, format });
        let step = if let Shape::ReduceScatter(_) = shape { len + 1 } else { SEGMENT * format.size() };
        for offset in (0..=len).step_by(step) {
            let [input, output] = [input, output].map(|all| {
                if all.is_empty() { Buffer::EMPTY } else { all.slice(offset, step.min(all.len() - offset)) }
            });
            call.scoped(sum.of(&input, &output)).await?;
        }
        packed.deliver();
        Ok(())
    })
}

fn is_gathered(comm: &Comm, terms: &Buffer) -> bool {
    !comm.is_inter() && (1..=GATHERED_BYTES / comm.size() as usize).contains(&terms.len())
}

/// Gives `sums` those of the columns of `table`, which has a row of that length for each rank.
fn add_up(format: Format, table: &Buffer, sums: &Buffer) {
    let mut rounded = [0; GATHERED_BYTES];
    // SAFETY: the table has these rows, and the array has room for one.
    unsafe {
        pair::add_columns(
            format,
            start_of(table),
            [table.len() / sums.len(), sums.len() / format.size()],
            rounded.as_mut_ptr(),
        )
    };
    sums.write(0, &rounded[..sums.len()]);
}

/// Does what [`run`] would, if that is one step on the board.
#[inline(never)]
pub(super) fn fast_allreduce(comm: &Comm, send: &Buffer, recv: &Buffer, format: Format) -> Option<Result<()>> {
    let (path, mut bytes, len) =
        (FastPath::of(comm).filter(|_| is_gathered(comm, send))?, [0; GATHERED_BYTES], send.len());
    // SAFETY: the array outlasts the buffer.
    let table = unsafe { Buffer::bytes(bytes.as_mut_ptr(), comm.size() as usize * len) };
    Some(
        path.allgather(Some(send), |rank| table.slice(rank as usize * len, len))?
            .map(|()| add_up(format, &table, recv)),
    )
}

struct Sum<'a> {
    call: &'a Call,
    shape: Shape<'a>,
    format: Format,
}

fn start_of(buffer: &Buffer) -> *mut u8 {
    buffer.contiguous().expect("operands are packed")
}

impl Sum<'_> {
    /// Runs the collective with an operation that is not exact itself. Only pairs are scattered.
    async fn plainly(&self, shape: Shape<'_>, send: Buffer, recv: Buffer, reduction: Reduction) -> Result<()> {
        match shape {
            Shape::Allreduce => Allreduce { send, recv, reduction }.run(self.call).await,
            Shape::Reduce(root) => Reduce { send, recv, reduction, root }.run(self.call).await,
            Shape::Scan { is_inclusive } => Scan { send, recv, reduction, is_inclusive }.run(self.call).await,
            Shape::ReduceScatter(shares) => {
                let shares =
                    shares.map(|shares| shares.iter().map(|bytes| bytes / self.format.size() * pair::BYTES).collect());
                ReduceScatter { send, recv, shares, reduction }.run(self.call).await
            }
        }
    }

    async fn of(&self, input: &Buffer, output: &Buffer) -> Result<()> {
        let (call, format, rank) = (self.call, self.format, self.call.comm().rank() as usize);
        let (terms, results) = (input.len() / format.size(), output.len() / format.size());
        // Where this rank's results are among all.
        let first = match self.shape {
            Shape::ReduceScatter(shares) => {
                shares.map_or(rank * output.len(), |shares| shares[..rank].iter().sum()) / format.size()
            }
            _ => 0,
        };
        let sums = call.scratch(results * pair::BYTES)?;
        // The groups of an intercommunicator have no cheap way to agree.
        let unsettled = if call.comm().is_inter() {
            Vec::from_iter(0..terms.max(results))
        } else {
            let is_in_place = matches!(self.shape, Shape::Allreduce);
            let pairs = if is_in_place { sums.clone() } else { call.scratch(terms * pair::BYTES)? };
            // SAFETY: the scratch space is aligned, and has a pair for each number.
            unsafe { pair::widen(format, start_of(input), start_of(&pairs), terms) };
            self.plainly(self.shape, pairs, sums.clone(), Reduction::of_pairs()).await?;
            // SAFETY: as above.
            let own = unsafe { pair::inexact(start_of(&sums), results) };
            if let Shape::Allreduce = self.shape {
                own
            } else {
                self.agree(own.iter().map(|index| first + index), terms).await?
            }
        };
        for batch in unsettled.chunks(BATCH) {
            for (index, sum) in batch.iter().zip(call.scoped(self.accumulate(input, batch, results > 0)).await?) {
                if (first..first + results).contains(index) {
                    // SAFETY: it is one of the pairs.
                    unsafe { pair::replace(format, start_of(&sums), index - first, sum) };
                }
            }
        }
        // SAFETY: the output has a number for each pair.
        unsafe { pair::round(format, start_of(&sums), start_of(output), results) };
        Ok(())
    }

    /// Those of `count` places that any rank has among its `own`.
    async fn agree(&self, own: impl Iterator<Item = usize>, count: usize) -> Result<Vec<usize>> {
        let mut bits = vec![0_u64; count.div_ceil(64)];
        own.for_each(|index| bits[index / 64] |= 1 << (index % 64));
        let (buffer, reduction) =
            (self.call.scratch_of(&bits)?, Reduction::predefined(Op::Bor, &Basic::Uint64.into())?);
        self.plainly(Shape::Allreduce, buffer.clone(), buffer.clone(), reduction).await?;
        let words = (0..).zip(values::<u64>(&buffer)).filter(|&(_, word)| word != 0);
        Ok(words
            .flat_map(|(place, word)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 64 * place + bit))
            .collect())
    }

    /// The sums at these `places`, if this rank `has_results`.
    async fn accumulate(&self, input: &Buffer, places: &[usize], has_results: bool) -> Result<Vec<OfNumbers>> {
        // SAFETY: the input has each of the places, unless it is empty.
        let term = |&index: &usize| unsafe { OfNumbers::of(self.format, start_of(input), index) };
        let send = self.call.scratch_of(&Vec::from_iter(places.iter().filter(|_| !input.is_empty()).map(term)))?;
        let (shape, has_results) =
            if let Shape::ReduceScatter(_) = self.shape { (Shape::Allreduce, true) } else { (self.shape, has_results) };
        let recv = self.call.scratch(if has_results { places.len() * size_of::<OfNumbers>() } else { 0 })?;
        self.plainly(shape, send, recv.clone(), Reduction::predefined(Op::Sum, &Basic::Int64.into())?).await?;
        Ok(values(&recv))
    }
}

/// This rank's part of a sum over an array that is divided among the ranks.
pub struct Subtotal(Format, Vec<OfProducts>);

impl Subtotal {
    /// The sum of `count` items at `x`, or with `y`, of their products with those there.
    ///
    /// # Safety
    /// The arrays must have that many items of `datatype`.
    pub unsafe fn of(x: *const u8, y: Option<*const u8>, count: usize, datatype: &Datatype) -> Result<Self> {
        let Some(kind) = datatype.as_basic().and_then(Format::of) else {
            fail!(Type, "datatype is {datatype:?}, and not a real or complex type of single or double precision");
        };
        // SAFETY: passed on to the caller.
        Ok(Self(kind.0, unsafe { y.map_or_else(|| exact::sum(kind, x, count), |y| exact::dot(kind, x, y, count)) }))
    }

    /// Collective. Adds those of all the ranks, or of the remote group, and rounds that into `result`.
    pub fn total(self, comm: &Comm, result: &Buffer) -> Result<()> {
        let (Self(format, own), mut rounded) = (self, [0; 16]);
        let mut totals = own.clone();
        // SAFETY: the call ends before either vector does, and each part has its place among the bytes.
        unsafe {
            let bytes = |sums: *const [OfProducts]| Buffer::bytes(sums.cast(), sums.len() * size_of::<OfProducts>());
            let reduction = Reduction::predefined(Op::Sum, &Basic::Int64.into())?;
            comm.run(Allreduce { send: bytes(&own[..]), recv: bytes(&raw mut totals[..]), reduction })?;
            (0..).zip(totals).for_each(|(part, total)| total.round_into(format, rounded.as_mut_ptr(), part));
        }
        result.write(0, &rounded[..own.len() * format.size()]);
        Ok(())
    }
}
