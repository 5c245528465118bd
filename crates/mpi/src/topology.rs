//! Grids and graphs of ranks.

use std::array;
use std::ops::Deref;

use tutti_core::fail;
use tutti_core::topo::{self, Adjacency, Topology};

use crate::{Comm, Error, Result, narrow};

/// Replaces the zeros of `dims` with factors that make their product `ranks`, as near each other as can be and largest
/// first (`MPI_Dims_create`).
///
/// ```
/// assert_eq!(tutti_mpi::balanced_dims(12, [0, 0])?, [4, 3]);
/// # Ok::<(), tutti_mpi::Error>(())
/// ```
pub fn balanced_dims<const N: usize>(ranks: usize, dims: [usize; N]) -> Result<[usize; N]> {
    let fill = || {
        let (Ok(ranks), mut dims) = (ranks.try_into(), dims.map(narrow)) else {
            fail!(Arg, "ranks is {ranks}, which exceeds i32::MAX");
        };
        topo::fill_dims(ranks, &mut dims).map(|()| dims.map(|len| len as usize))
    };
    fill().map_err(|cause| Error::new("balanced_dims", cause))
}

/// A communicator whose ranks form a grid of `N` dimensions, in row-major order. [`Comm::grid`] makes one.
///
/// ```
/// tutti_mpi::testing::run(4, |world| {
///     let grid = world.grid([2, 2], [true, false])?.expect("it has room for all");
///     assert_eq!(grid.coordinates(), [world.rank() / 2, world.rank() % 2]);
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct Grid<const N: usize> {
    comm: Comm,
    dims: [usize; N],
}

fn widen(rank: Option<u32>) -> Option<usize> {
    rank.map(|rank| rank as usize)
}

/// # Topologies
impl Comm {
    /// Lays the first ranks out in a grid whose axes have the lengths `dims`, and wrap round if they are `periodic`
    /// (`MPI_Cart_create`). The other ranks get none. Collective.
    pub fn grid<const N: usize>(&self, dims: [usize; N], periodic: [bool; N]) -> Result<Option<Grid<N>>> {
        let comm = self.derive("grid", async |core| {
            let grid = topo::Grid::new(dims.map(narrow).into_iter().zip(periodic));
            core.create_grid(grid.inspect_err(|error| core.refuse(error))?).await
        })?;
        Ok(comm.map(|comm| Grid { comm, dims }))
    }

    /// A communicator of the same ranks, in which this one hears from `sources` and talks to `destinations`
    /// (`MPI_Dist_graph_create_adjacent`). Collective.
    pub fn graph(&self, sources: &[usize], destinations: &[usize]) -> Result<Self> {
        let ends = |ranks: &[usize]| ranks.iter().map(|&rank| (Some(narrow(rank) as u32), 1)).collect();
        let adjacency = Adjacency { incoming: ends(sources), outgoing: ends(destinations), is_weighted: false };
        let comm = self.derive("graph", async |core| core.create_adjacent(adjacency).await)?;
        Ok(comm.expect("a graph has all the ranks"))
    }

    /// The ranks that a neighbour collective receives from, in order. On a grid they are the one before and the one
    /// after along each axis, with `None` past an edge. Without a topology the list is empty.
    pub fn sources(&self) -> Vec<Option<usize>> {
        self.neighbors(|topology| &topology.sources)
    }

    /// The same for the ranks that it sends to.
    pub fn destinations(&self) -> Vec<Option<usize>> {
        self.neighbors(|topology| &topology.destinations)
    }

    fn neighbors(&self, side: fn(&Topology) -> &[Option<u32>]) -> Vec<Option<usize>> {
        self.with(|core, _| core.topology().into_iter().flat_map(|all| side(all)).copied().map(widen).collect())
    }
}

impl<const N: usize> Grid<N> {
    /// The length of each axis.
    pub fn dims(&self) -> [usize; N] {
        self.dims
    }

    /// Where this rank is.
    pub fn coordinates(&self) -> [usize; N] {
        self.coordinates_of(self.rank()).expect("a rank is in its own grid")
    }

    /// Where `rank` is, if the grid has it.
    pub fn coordinates_of(&self, rank: usize) -> Option<[usize; N]> {
        let coordinates = self.with(|core, _| core.grid()?.coordinates(narrow(rank))).ok()?;
        Some(array::from_fn(|axis| coordinates[axis] as usize))
    }

    /// The rank at `coordinates`, unless they lie past an edge. A periodic axis wraps them.
    pub fn rank_at(&self, coordinates: [i32; N]) -> Option<usize> {
        widen(self.with(|core, _| core.grid()?.rank_at(&coordinates)).ok())
    }

    /// The source and the destination when all ranks send `steps` along `axis` (`MPI_Cart_shift`). Past an edge there
    /// is none, and a message to or from none does nothing.
    pub fn shift(&self, axis: usize, steps: i32) -> Result<(Option<usize>, Option<usize>)> {
        self.call("shift", |core, _| Ok(core.grid()?.shift(core.rank(), narrow(axis), steps)?.map(widen).into()))
    }

    /// The part of the grid through this rank that runs along `axes`, which ascend (`MPI_Cart_sub`). Collective.
    pub fn subgrid<const M: usize>(&self, axes: [usize; M]) -> Result<Grid<M>> {
        const { assert!(0 < M && M <= N, "a subgrid has from one to all of its grid's axes") };
        let check = || {
            if !axes.is_sorted_by(|a, b| a < b) || axes[M - 1] >= N {
                fail!(Dims, "axes is {axes:?}, but they must ascend and be below {N}");
            }
            Ok(())
        };
        let comm = self.derive("subgrid", async |core| {
            check().inspect_err(|error| core.refuse(error))?;
            core.subgrid(&array::from_fn::<_, N, _>(|axis| axes.contains(&axis))).await
        })?;
        Ok(Grid { comm: comm.expect("each rank is in a subgrid"), dims: axes.map(|axis| self.dims[axis]) })
    }
}

impl<const N: usize> Deref for Grid<N> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}
