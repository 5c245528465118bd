//! Cartesian topologies.

use tutti_core::topo::{Grid, fill_dims};
use tutti_export::mpi;

use super::{construct, give_place, rank_or_null};
use crate::abi;
use crate::comm::Comm;
use crate::failure::{Result, fail};
use crate::kind::{Array, ArrayMut, Out, non_negative};

fn read_grid(ndims: i32, dims: &Array<i32>, periods: &Array<bool>) -> Result<Grid> {
    let ndims = non_negative(abi::ERR_DIMS, "ndims", ndims)?;
    Ok(Grid::new(dims.read(ndims)?.into_iter().zip(periods.read(ndims)?))?)
}

/// The grid of `comm`, if arrays of `maxdims` have room for its dimensions.
fn grid_within(comm: &Comm, maxdims: i32) -> Result<&Grid> {
    let grid = comm.core.grid()?;
    if maxdims < grid.axes().len() as i32 {
        fail!(ERR_ARG, "maxdims is {maxdims}, but the grid has {} dimensions", grid.axes().len());
    }
    Ok(grid)
}

#[mpi(Dims_create)]
fn dims_create(nnodes: i32, ndims: i32, dims: ArrayMut<i32>) -> Result<()> {
    let mut lengths = dims.read(non_negative(abi::ERR_DIMS, "ndims", ndims)?)?;
    fill_dims(nnodes, &mut lengths)?;
    dims.write(&lengths)
}

#[mpi(Cart_create, collective)]
fn create(
    comm_old: Comm,
    ndims: i32,
    dims: Array<i32>,
    periods: Array<bool>,
    _reorder: bool,
    comm_cart: Out<Comm>,
) -> Result<()> {
    construct(&comm_old, comm_cart, || read_grid(ndims, &dims, &periods), tutti_core::Comm::create_grid)
}

#[mpi(Cart_sub, collective)]
fn sub(comm: Comm, remain_dims: Array<bool>, newcomm: Out<Comm>) -> Result<()> {
    let remains = || remain_dims.read(comm.core.grid()?.axes().len());
    construct(&comm, newcomm, remains, async |comm, remains| comm.subgrid(&remains).await)
}

#[mpi(Cart_map)]
fn map(comm: Comm, ndims: i32, dims: Array<i32>, periods: Array<bool>, newrank: Out<i32>) -> Result<()> {
    give_place(&comm, read_grid(ndims, &dims, &periods)?.size(), &newrank)
}

#[mpi(Cartdim_get)]
fn count_dims(comm: Comm, ndims: Out<i32>) -> Result<()> {
    ndims.give(comm.core.grid()?.axes().len() as i32)
}

#[mpi(Cart_get)]
fn get(comm: Comm, maxdims: i32, dims: ArrayMut<i32>, periods: ArrayMut<bool>, coords: ArrayMut<i32>) -> Result<()> {
    let grid = grid_within(&comm, maxdims)?;
    let (lengths, flags): (Vec<_>, Vec<_>) =
        grid.axes().iter().map(|axis| (axis.len as i32, i32::from(axis.is_periodic))).unzip();
    dims.write(&lengths)?;
    periods.write(&flags)?;
    coords.write(&grid.coordinates(comm.core.rank() as i32)?)
}

#[mpi(Cart_rank)]
fn rank_at(comm: Comm, coords: Array<i32>, rank: Out<i32>) -> Result<()> {
    let grid = comm.core.grid()?;
    rank.give(grid.rank_at(&coords.read(grid.axes().len())?)? as i32)
}

#[mpi(Cart_coords)]
fn coordinates(comm: Comm, rank: i32, maxdims: i32, coords: ArrayMut<i32>) -> Result<()> {
    coords.write(&grid_within(&comm, maxdims)?.coordinates(rank)?)
}

#[mpi(Cart_shift)]
fn shift(comm: Comm, direction: i32, disp: i32, rank_source: Out<i32>, rank_dest: Out<i32>) -> Result<()> {
    let [source, dest] = comm.core.grid()?.shift(comm.core.rank(), direction, disp)?.map(rank_or_null);
    rank_source.set(source);
    rank_dest.give(dest)
}
