//! Gives back the arguments of the call that made a datatype.

use tutti_datatype::{Constructor, Datatype};
use tutti_export::mpi;

use super::construct::{DISTRIBUTIONS, ORDERS};
use super::{Type, handle_of};
use crate::abi;
use crate::failure::{Result, fail};
use crate::kind::{Aint, ArrayMut, Out};

/// A constructor's arguments, sorted into the arrays of `MPI_Type_get_contents`.
#[derive(Default)]
struct Contents<'a> {
    combiner: i32,
    /// A `_c` constructor made the type, so its counts and addresses go to `large_counts`.
    large: bool,
    integers: Vec<i32>,
    addresses: Vec<i64>,
    large_counts: Vec<i64>,
    types: &'a [Datatype],
}

fn constant<T: PartialEq>(table: &[(i32, T)], meaning: &T) -> i32 {
    table.iter().find(|row| row.1 == *meaning).map_or(abi::UNDEFINED, |row| row.0)
}

impl<'a> Contents<'a> {
    fn of(datatype: &'a Datatype) -> Self {
        let Some(made) = datatype.constructor() else {
            return Self { combiner: abi::COMBINER_NAMED, ..Self::default() };
        };
        Self { large: datatype.has_large_counts(), types: made.types(), ..Self::default() }.of_call(made)
    }

    fn of_call(self, made: &Constructor) -> Self {
        use Constructor::*;
        let given = |value: &Option<i32>| value.unwrap_or(abi::UNDEFINED);
        match made {
            Dup { .. } => self.by(abi::COMBINER_DUP),
            Contiguous { count, .. } => self.by(abi::COMBINER_CONTIGUOUS).counts(&[*count]),
            Vector { count, blocklength, stride, .. } => {
                self.by(abi::COMBINER_VECTOR).counts(&[*count, *blocklength, *stride])
            }
            Hvector { count, blocklength, stride, .. } => {
                self.by(abi::COMBINER_HVECTOR).counts(&[*count, *blocklength]).bytes(&[*stride])
            }
            Indexed { blocklengths, displacements, .. } => {
                self.by(abi::COMBINER_INDEXED).length(blocklengths).counts(blocklengths).counts(displacements)
            }
            Hindexed { blocklengths, displacements, .. } => {
                self.by(abi::COMBINER_HINDEXED).length(blocklengths).counts(blocklengths).bytes(displacements)
            }
            IndexedBlock { blocklength, displacements, .. } => {
                self.by(abi::COMBINER_INDEXED_BLOCK).length(displacements).counts(&[*blocklength]).counts(displacements)
            }
            HindexedBlock { blocklength, displacements, .. } => {
                self.by(abi::COMBINER_HINDEXED_BLOCK).length(displacements).counts(&[*blocklength]).bytes(displacements)
            }
            Struct { blocklengths, displacements, .. } => {
                self.by(abi::COMBINER_STRUCT).length(blocklengths).counts(blocklengths).bytes(displacements)
            }
            Subarray { sizes, subsizes, starts, order, .. } => self
                .by(abi::COMBINER_SUBARRAY)
                .ints([sizes.len() as i32])
                .counts(sizes)
                .counts(subsizes)
                .counts(starts)
                .ints([constant(&ORDERS, order)]),
            Darray { size, rank, gsizes, distribs, dargs, psizes, order, .. } => self
                .by(abi::COMBINER_DARRAY)
                .ints([*size as i32, *rank as i32, gsizes.len() as i32])
                .counts(gsizes)
                .ints(distribs.iter().map(|distribution| constant(&DISTRIBUTIONS, distribution)))
                .ints(dargs.iter().map(|darg| darg.map_or(abi::DISTRIBUTE_DFLT_DARG, |darg| darg as i32)))
                .ints(psizes.iter().map(|&psize| psize as i32))
                .ints([constant(&ORDERS, order)]),
            Resized { lb, extent, .. } => self.by(abi::COMBINER_RESIZED).bytes(&[*lb, *extent]),
            F90Real { precision, range } => self.by(abi::COMBINER_F90_REAL).ints([precision, range].map(given)),
            F90Complex { precision, range } => self.by(abi::COMBINER_F90_COMPLEX).ints([precision, range].map(given)),
            F90Integer { range } => self.by(abi::COMBINER_F90_INTEGER).ints([*range]),
        }
    }

    fn by(self, combiner: i32) -> Self {
        Self { combiner, ..self }
    }

    fn ints(mut self, values: impl IntoIterator<Item = i32>) -> Self {
        self.integers.extend(values);
        self
    }

    /// Counts that are not large came in as `int`, and so fit in one.
    fn counts(mut self, values: &[i64]) -> Self {
        if !self.large {
            return self.ints(values.iter().map(|&value| value as i32));
        }
        self.large_counts.extend(values);
        self
    }

    fn length<T>(self, array: &[T]) -> Self {
        self.counts(&[array.len() as i64])
    }

    fn bytes(mut self, values: &[isize]) -> Self {
        let array = if self.large { &mut self.large_counts } else { &mut self.addresses };
        array.extend(values.iter().map(|&value| value as i64));
        self
    }
}

fn require_ordinary(datatype: &Type) -> Result<()> {
    if datatype.core.has_large_counts() {
        fail!(ERR_TYPE, "datatype was made by a large-count constructor, so only the _c form can decode it");
    }
    Ok(())
}

#[mpi(Type_get_envelope)]
fn get_envelope(
    datatype: Type,
    num_integers: Out<i32>,
    num_addresses: Out<i32>,
    num_datatypes: Out<i32>,
    combiner: Out<i32>,
) -> Result<()> {
    require_ordinary(&datatype)?;
    let contents = Contents::of(&datatype.core);
    let Ok(integers) = i32::try_from(contents.integers.len()) else {
        fail!(ERR_VALUE_TOO_LARGE, "datatype was made from {} integers", contents.integers.len());
    };
    num_integers.set(integers);
    num_addresses.set(contents.addresses.len() as i32);
    num_datatypes.set(contents.types.len() as i32);
    combiner.give(contents.combiner)
}

#[mpi(Type_get_envelope_c)]
fn get_envelope_c(
    datatype: Type,
    num_integers: Out<i64>,
    num_addresses: Out<i64>,
    num_large_counts: Out<i64>,
    num_datatypes: Out<i64>,
    combiner: Out<i32>,
) -> Result<()> {
    let contents = Contents::of(&datatype.core);
    num_integers.set(contents.integers.len() as i64);
    num_addresses.set(contents.addresses.len() as i64);
    num_large_counts.set(contents.large_counts.len() as i64);
    num_datatypes.set(contents.types.len() as i64);
    combiner.give(contents.combiner)
}

#[mpi(Type_get_contents)]
fn get_contents(
    datatype: Type,
    max_integers: i32,
    max_addresses: i32,
    max_datatypes: i32,
    array_of_integers: ArrayMut<i32>,
    array_of_addresses: ArrayMut<Aint>,
    array_of_datatypes: ArrayMut<Type>,
) -> Result<()> {
    require_ordinary(&datatype)?;
    let room = [max_integers, max_addresses, 0, max_datatypes].map(i64::from);
    give_contents(&datatype, room, &array_of_integers, &array_of_addresses, None, &array_of_datatypes)
}

#[mpi(Type_get_contents_c)]
fn get_contents_c(
    datatype: Type,
    max_integers: i64,
    max_addresses: i64,
    max_large_counts: i64,
    max_datatypes: i64,
    array_of_integers: ArrayMut<i32>,
    array_of_addresses: ArrayMut<Aint>,
    array_of_large_counts: ArrayMut<i64>,
    array_of_datatypes: ArrayMut<Type>,
) -> Result<()> {
    let (room, large_counts) = ([max_integers, max_addresses, max_large_counts, max_datatypes], &array_of_large_counts);
    give_contents(&datatype, room, &array_of_integers, &array_of_addresses, Some(large_counts), &array_of_datatypes)
}

fn give_contents(
    datatype: &Type,
    room: [i64; 4],
    integers: &ArrayMut<i32>,
    addresses: &ArrayMut<Aint>,
    large_counts: Option<&ArrayMut<i64>>,
    datatypes: &ArrayMut<Type>,
) -> Result<()> {
    let contents = Contents::of(&datatype.core);
    if contents.combiner == abi::COMBINER_NAMED {
        fail!(ERR_TYPE, "datatype is {:?}, which is predefined and has no contents", datatype.core);
    }
    let needs = [
        ("max_integers", contents.integers.len()),
        ("max_addresses", contents.addresses.len()),
        ("max_large_counts", contents.large_counts.len()),
        ("max_datatypes", contents.types.len()),
    ];
    if let Some(((name, need), room)) = needs.into_iter().zip(room).find(|&((_, need), room)| room < need as i64) {
        fail!(ERR_ARG, "{name} is {room}, but the datatype has {need}");
    }
    let handles = datatypes.places(contents.types.len())?;
    integers.write(&contents.integers)?;
    addresses.write(&contents.addresses)?;
    large_counts.map_or(Ok(()), |array| array.write(&contents.large_counts))?;
    for (place, part) in handles.iter().zip(contents.types) {
        place.set(handle_of(part)?);
    }
    Ok(())
}
