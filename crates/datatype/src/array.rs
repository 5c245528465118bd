//! Parts of multidimensional arrays: subarrays and distributed arrays.

use std::ops::RangeInclusive;

use crate::construct::check_length;
use crate::typemap::TypeMap;
use crate::{Constructor, Datatype, Error};

/// Which dimension varies fastest in memory: the last in C, the first in Fortran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    C,
    Fortran,
}

/// How a dimension is dealt out to processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Block,
    Cyclic,
    None,
}

/// The indices chosen along a dimension of `size`: a block at `start`, and again every `period`.
/// The end of the dimension may cut the last block short.
struct Selection {
    size: i64,
    start: i64,
    block: i64,
    period: i64,
}

impl Selection {
    /// Chooses among copies of `inner` that are `unit` bytes apart.
    fn apply(&self, inner: &TypeMap, unit: isize) -> Option<TypeMap> {
        let room = (self.size - self.start).max(0);
        let whole = room / self.period + i64::from(room % self.period >= self.block);
        let last = self.start.saturating_add(whole.saturating_mul(self.period)).min(self.size);
        let blocks = |count: i64, length: i64, first: i64| {
            let stride = if count > 1 { unit.checked_mul(self.period as isize)? } else { 0 };
            let block = inner.repeat(length.min(room) as usize, unit)?;
            block.repeat(count as usize, stride)?.shift(unit.checked_mul(first.min(self.size) as isize)?)
        };
        TypeMap::join([blocks(whole, self.block, self.start), blocks(1, self.size - last, last)])
    }
}

fn select(mut selections: Vec<Selection>, order: Order, old: &Datatype) -> Option<TypeMap> {
    if order == Order::C {
        selections.reverse();
    }
    let (mut map, mut unit) = (old.map().clone(), old.extent());
    for selection in selections {
        map = selection.apply(&map, unit)?;
        unit = unit.checked_mul(selection.size as isize)?;
    }
    map.resize(0, unit)
}

fn check(name: &str, dimension: usize, value: i64, allowed: RangeInclusive<i64>) -> Result<i64, Error> {
    let rule = match allowed.into_inner() {
        (low, high) if (low..=high).contains(&value) => return Ok(value),
        (low, i64::MAX) => format!("at least {low}"),
        (low, high) => format!("from {low} to {high}"),
    };
    Err(Error::argument(format!("{name}[{dimension}] is {value}, but must be {rule}")))
}

impl Datatype {
    /// A subsize may be zero, as it is on a process that owns nothing of the array.
    pub fn subarray(
        sizes: &[i64],
        subsizes: &[i64],
        starts: &[i64],
        order: Order,
        old: &Datatype,
    ) -> Result<Datatype, Error> {
        check_length("array_of_subsizes", subsizes.len(), sizes.len())?;
        check_length("array_of_starts", starts.len(), sizes.len())?;
        let selections = (0..sizes.len()).map(|i| {
            let size = check("array_of_sizes", i, sizes[i], 0..=i64::MAX)?;
            let block = check("array_of_subsizes", i, subsizes[i], 0..=size)?;
            let start = check("array_of_starts", i, starts[i], 0..=size - block)?;
            Ok(Selection { size, start, block, period: i64::MAX })
        });
        let map = select(selections.collect::<Result<_, Error>>()?, order, old);
        Constructor::Subarray {
            sizes: sizes.into(),
            subsizes: subsizes.into(),
            starts: starts.into(),
            order,
            old: old.clone(),
        }
        .build(map)
    }

    /// A `None` in `dargs` stands for `MPI_DISTRIBUTE_DFLT_DARG`.
    #[expect(clippy::too_many_arguments, reason = "the standard's argument list")]
    pub fn darray(
        size: i64,
        rank: i64,
        gsizes: &[i64],
        distribs: &[Distribution],
        dargs: &[Option<i64>],
        psizes: &[i64],
        order: Order,
        old: &Datatype,
    ) -> Result<Datatype, Error> {
        check_length("array_of_distribs", distribs.len(), gsizes.len())?;
        check_length("array_of_dargs", dargs.len(), gsizes.len())?;
        check_length("array_of_psizes", psizes.len(), gsizes.len())?;
        if !(0..size).contains(&rank) {
            return Err(Error::argument(format!("rank is {rank}, which is not in a group of size {size}")));
        }
        if psizes.iter().try_fold(1i64, |product, &processes| product.checked_mul(processes)) != Some(size) {
            return Err(Error::argument(format!("array_of_psizes is {psizes:?}, whose product is not size, {size}")));
        }
        // The process grid is in row-major order, whatever the order of the array.
        let mut later_processes = size;
        let selections = (0..gsizes.len()).map(|i| {
            let size = check("array_of_gsizes", i, gsizes[i], 0..=i64::MAX)?;
            let most = if distribs[i] == Distribution::None { 1 } else { i64::MAX };
            let processes = check("array_of_psizes", i, psizes[i], 1..=most)?;
            let share = (size as u64).div_ceil(processes as u64).max(1) as i64;
            let block = match distribs[i] {
                Distribution::Block => check("array_of_dargs", i, dargs[i].unwrap_or(share), share..=i64::MAX)?,
                Distribution::Cyclic => check("array_of_dargs", i, dargs[i].unwrap_or(1), 1..=i64::MAX)?,
                Distribution::None => share,
            };
            later_processes /= processes;
            let start = block.saturating_mul(rank / later_processes % processes);
            Ok(Selection { size, start, block, period: block.saturating_mul(processes) })
        });
        let map = select(selections.collect::<Result<_, Error>>()?, order, old);
        let (gsizes, distribs, dargs, psizes) = (gsizes.into(), distribs.into(), dargs.into(), psizes.into());
        Constructor::Darray { size, rank, gsizes, distribs, dargs, psizes, order, old: old.clone() }.build(map)
    }
}
