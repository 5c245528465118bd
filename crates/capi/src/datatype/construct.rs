//! The constructors of derived datatypes.

use tutti_datatype::{Datatype, Distribution, Order};
use tutti_export::mpi;

use super::{Type, handle_of, insert};
use crate::abi;
use crate::failure::{Result, fail};
use crate::kind::{Array, Count, Counts, Extent, Extents, Out, Stride, Strides, Width, non_negative, value};

pub const ORDERS: [(i32, Order); 2] = [(abi::ORDER_C, Order::C), (abi::ORDER_FORTRAN, Order::Fortran)];
pub const DISTRIBUTIONS: [(i32, Distribution); 3] = [
    (abi::DISTRIBUTE_BLOCK, Distribution::Block),
    (abi::DISTRIBUTE_CYCLIC, Distribution::Cyclic),
    (abi::DISTRIBUTE_NONE, Distribution::None),
];

value!(Order: i32 = |raw, name| meaning(&ORDERS, raw, name, "MPI_ORDER"));
value!(Distribution: i32 = |raw, name| meaning(&DISTRIBUTIONS, raw, name, "MPI_DISTRIBUTE"));

fn meaning<T: Copy>(table: &[(i32, T)], raw: i32, name: &str, family: &str) -> Result<T> {
    match table.iter().find(|row| row.0 == raw) {
        Some(&(_, meaning)) => Ok(meaning),
        None => fail!(ERR_ARG, "{name} has the value {raw}, which is no {family} constant"),
    }
}

fn give(newtype: &Out<Type>, width: Width, made: Datatype) -> Result<()> {
    newtype.give(insert(if width == Width::Wide { made.with_large_counts() } else { made }, false)?)
}

#[mpi(Type_contiguous)]
fn contiguous(count: Stride, oldtype: Type, newtype: Out<Type>, width: Width) -> Result<()> {
    give(&newtype, width, Datatype::contiguous(count, &oldtype.core)?)
}

#[mpi(Type_vector)]
fn vector(
    count: Stride,
    blocklength: Stride,
    stride: Stride,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    give(&newtype, width, Datatype::vector(count, blocklength, stride, &oldtype.core)?)
}

#[mpi(Type_create_hvector, removed(Type_hvector))]
fn hvector(
    count: Stride,
    blocklength: Stride,
    stride: Extent,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    give(&newtype, width, Datatype::hvector(count, blocklength, stride, &oldtype.core)?)
}

#[mpi(Type_indexed)]
fn indexed(
    count: Count,
    array_of_blocklengths: Counts,
    array_of_displacements: Strides,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    let (lengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    give(&newtype, width, Datatype::indexed(&lengths, &displacements, &oldtype.core)?)
}

#[mpi(Type_create_hindexed, removed(Type_hindexed))]
fn hindexed(
    count: Count,
    array_of_blocklengths: Counts,
    array_of_displacements: Extents,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    let (lengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    give(&newtype, width, Datatype::hindexed(&lengths, &displacements, &oldtype.core)?)
}

#[mpi(Type_create_indexed_block)]
fn indexed_block(
    count: Count,
    blocklength: Stride,
    array_of_displacements: Strides,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    give(&newtype, width, Datatype::indexed_block(blocklength, &array_of_displacements.read(count)?, &oldtype.core)?)
}

#[mpi(Type_create_hindexed_block)]
fn hindexed_block(
    count: Count,
    blocklength: Stride,
    array_of_displacements: Extents,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    give(&newtype, width, Datatype::hindexed_block(blocklength, &array_of_displacements.read(count)?, &oldtype.core)?)
}

#[mpi(Type_create_struct, removed(Type_struct))]
fn structure(
    count: Count,
    array_of_blocklengths: Counts,
    array_of_displacements: Extents,
    array_of_types: Array<Type>,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    let types: Vec<_> = array_of_types.read(count)?.iter().map(|each| each.core.clone()).collect();
    let (lengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    give(&newtype, width, Datatype::structure_by(abi::STRUCT_BOUNDS, &lengths, &displacements, &types)?)
}

#[mpi(Type_create_subarray)]
fn subarray(
    ndims: i32,
    array_of_sizes: Counts,
    array_of_subsizes: Counts,
    array_of_starts: Counts,
    order: Order,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    let ndims = non_negative(abi::ERR_DIMS, "ndims", ndims)?;
    let (sizes, subsizes) = (array_of_sizes.read(ndims)?, array_of_subsizes.read(ndims)?);
    give(&newtype, width, Datatype::subarray(&sizes, &subsizes, &array_of_starts.read(ndims)?, order, &oldtype.core)?)
}

#[mpi(Type_create_darray)]
fn darray(
    size: i32,
    rank: i32,
    ndims: i32,
    array_of_gsizes: Counts,
    array_of_distribs: Array<Distribution>,
    array_of_dargs: Array<i32>,
    array_of_psizes: Array<i32>,
    order: Order,
    oldtype: Type,
    newtype: Out<Type>,
    width: Width,
) -> Result<()> {
    let ndims = non_negative(abi::ERR_DIMS, "ndims", ndims)?;
    let (gsizes, distribs) = (array_of_gsizes.read(ndims)?, array_of_distribs.read(ndims)?);
    let given = |darg: i32| (darg != abi::DISTRIBUTE_DFLT_DARG).then_some(darg.into());
    let dargs: Vec<_> = array_of_dargs.read(ndims)?.into_iter().map(given).collect();
    let psizes: Vec<_> = array_of_psizes.read(ndims)?.into_iter().map(i64::from).collect();
    let made = Datatype::darray(size.into(), rank.into(), &gsizes, &distribs, &dargs, &psizes, order, &oldtype.core)?;
    give(&newtype, width, made)
}

#[mpi(Type_create_resized)]
fn resized(oldtype: Type, lb: Extent, extent: Extent, newtype: Out<Type>, width: Width) -> Result<()> {
    give(&newtype, width, Datatype::resized(lb, extent, &oldtype.core)?)
}

type FortranKind = fn(Option<i32>, Option<i32>) -> Result<Datatype, tutti_datatype::Error>;

#[mpi(Type_create_f90_real(Datatype::f90_real), Type_create_f90_complex(Datatype::f90_complex))]
fn f90_floating(kind: FortranKind, p: i32, r: i32, newtype: Out<Type>) -> Result<()> {
    let given = |value| (value != abi::UNDEFINED).then_some(value);
    newtype.give(handle_of(&kind(given(p), given(r))?)?)
}

#[mpi(Type_create_f90_integer)]
fn f90_integer(r: i32, newtype: Out<Type>) -> Result<()> {
    newtype.give(handle_of(&Datatype::f90_integer(r)?)?)
}
