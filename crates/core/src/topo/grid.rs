//! Cartesian grids, whose ranks are in row-major order.

use super::{Shape, checked_node};
use crate::coll::Call;
use crate::{Comm, Result, fail};

#[derive(Clone, Copy)]
pub struct Axis {
    pub len: u32,
    pub is_periodic: bool,
    /// The difference in rank of one step.
    stride: u32,
}

impl Axis {
    fn coordinate(&self, rank: u32) -> u32 {
        rank / self.stride % self.len
    }

    /// `coordinate`, brought back onto a periodic axis. `None` if it lies past the end of another.
    fn wrap(&self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.len.into());
        (self.is_periodic || wrapped == coordinate).then_some(wrapped as u32)
    }

    /// The ranks `steps` before and after `rank`.
    fn shift(&self, rank: u32, steps: i64) -> [Option<u32>; 2] {
        let here = self.coordinate(rank);
        [-steps, steps].map(|steps| Some(rank - here * self.stride + self.wrap(i64::from(here) + steps)? * self.stride))
    }
}

pub struct Grid {
    axes: Vec<Axis>,
    size: u32,
}

impl Grid {
    /// From the length of each dimension, and whether it is periodic.
    pub fn new(dims: impl IntoIterator<Item = (i32, bool)>) -> Result<Self> {
        let axis = |(index, (len, is_periodic))| match len {
            1.. => Ok(Axis { len: len as u32, is_periodic, stride: 0 }),
            _ => fail!(Dims, "dims[{index}] is {len}, but must be positive"),
        };
        let (mut axes, mut size) = (dims.into_iter().enumerate().map(axis).collect::<Result<Vec<_>>>()?, 1_u32);
        for axis in axes.iter_mut().rev() {
            axis.stride = size;
            let Some(larger) = size.checked_mul(axis.len) else {
                fail!(Arg, "the product of dims is more than any communicator has ranks");
            };
            size = larger;
        }
        Ok(Self { axes, size })
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn coordinates(&self, rank: i32) -> Result<Vec<i32>> {
        let rank = checked_node("rank", rank, self.size)?;
        Ok(self.axes.iter().map(|axis| axis.coordinate(rank) as i32).collect())
    }

    /// The rank at `coordinates`, of which there is one for each axis.
    pub fn rank_at(&self, coordinates: &[i32]) -> Result<u32> {
        let part = |(index, (axis, &at)): (usize, (&Axis, &i32))| match axis.wrap(at.into()) {
            Some(at) => Ok(at * axis.stride),
            None => fail!(Arg, "coords[{index}] is {at}, outside a dimension of {} that is not periodic", axis.len),
        };
        self.axes.iter().zip(coordinates).enumerate().map(part).sum()
    }

    /// The source and the destination of `rank` in a shift. `None` is `MPI_PROC_NULL`.
    pub fn shift(&self, rank: u32, direction: i32, steps: i32) -> Result<[Option<u32>; 2]> {
        match usize::try_from(direction).ok().and_then(|direction| self.axes.get(direction)) {
            Some(axis) => Ok(axis.shift(rank, steps.into())),
            None => fail!(Dims, "direction is {direction}, but the grid has {} dimensions", self.axes.len()),
        }
    }

    pub(super) fn neighbors(&self, rank: u32) -> Vec<Option<u32>> {
        self.axes.iter().flat_map(|axis| axis.shift(rank, 1)).collect()
    }
}

impl Comm {
    pub fn grid(&self) -> Result<&Grid> {
        match &self.require_topology()?.shape {
            Shape::Grid(grid) => Ok(grid),
            _ => fail!(Topology, "comm has a topology that is not Cartesian"),
        }
    }

    /// `MPI_Cart_create`.
    pub async fn create_grid(&self, grid: Grid) -> Result<Option<Self>> {
        self.shape_first(grid.size, Shape::Grid(grid)).await
    }

    /// `MPI_Cart_sub`, with a flag in `remains` for each axis.
    ///
    /// If none remains, each rank gets a communicator of its own.
    pub async fn subgrid(&self, remains: &[bool]) -> Result<Option<Self>> {
        let create = async |call: &Call| {
            let axes = self.grid()?.axes.iter().zip(remains).filter(|&(_, &remains)| remains).map(|(axis, _)| axis);
            let grid = Grid::new(axes.clone().map(|axis| (axis.len as i32, axis.is_periodic)))?;
            let corner = self.rank() - axes.map(|axis| axis.coordinate(self.rank()) * axis.stride).sum::<u32>();
            self.shape_part(call, Some(corner), grid.size, Shape::Grid(grid)).await
        };
        Call::next(self).perform(create).await
    }
}
