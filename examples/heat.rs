//! Steady heat flow in a square plate, on a Cartesian grid of any number of ranks. It is `heat.c` in Rust.
//!
//!     cargo build --release -p tutti-mpi --example heat
//!     mpiexec -n 4 target/release/examples/heat [points per side]
//!
//! One edge is held at sin(pi y) and the others at 0. Each rank relaxes a tile of the plate by red-black successive
//! over-relaxation, and swaps the rim of its tile with its four neighbours after each colour.

#![forbid(unsafe_code)]

use std::f64::consts::PI;
use std::process::ExitCode;

use tutti_mpi::op::Max;
use tutti_mpi::{Grid, Result, balanced_dims};

const TOLERANCE: f64 = 1e-10;

fn exact(x: f64, y: f64) -> f64 {
    (PI * y).sin() * (PI * (1.0 - x)).sinh() / PI.sinh()
}

/// This rank's part of the plate, with a halo of one point all round.
struct Tile {
    grid: Grid<2>,
    /// Rows and columns, without the halo.
    len: [usize; 2],
    /// The place in the plate of the halo's corner.
    first: [usize; 2],
    values: Vec<Vec<f64>>,
}

impl Tile {
    /// Cuts a plate of `n` by `n` points among the ranks of `grid`.
    fn new(grid: Grid<2>, n: usize) -> Self {
        let (dims, place) = (grid.dims(), grid.coordinates());
        let first = [0, 1].map(|axis| n * place[axis] / dims[axis]);
        let len = [0, 1].map(|axis| n * (place[axis] + 1) / dims[axis] - first[axis]);
        let mut values = vec![vec![0.0; len[1] + 2]; len[0] + 2];
        if place[0] == 0 {
            (1..=len[1]).for_each(|j| values[0][j] = exact(0.0, (first[1] + j) as f64 / (n + 1) as f64));
        }
        Self { grid, len, first, values }
    }

    /// A receive from past the grid's edge changes nothing, so the halo keeps the plate's edge values.
    fn swap_halos(&mut self) -> Result<()> {
        let ((up, down), (left, right)) = (self.grid.shift(0, 1)?, self.grid.shift(1, 1)?);
        let ([top, inside @ .., bottom], columns) = (&mut self.values[..], self.len[1]) else { unreachable!() };
        let column = |j: usize| inside.iter().map(|row| row[j]).collect::<Vec<_>>();
        let (mut left_halo, mut right_halo) = (column(0), column(columns + 1));
        self.grid.scope(|start| {
            start.receive_into(&mut top[1..=columns], up, 0)?;
            start.receive_into(&mut bottom[1..=columns], down, 0)?;
            start.receive_into(&mut left_halo, left, 0)?;
            start.receive_into(&mut right_halo, right, 0)?;
            start.send(&inside[0][1..=columns], up, 0)?;
            start.send(&inside[inside.len() - 1][1..=columns], down, 0)?;
            start.send(column(1), left, 0)?;
            start.send(column(columns), right, 0)?;
            Ok(())
        })?;
        for (i, row) in inside.iter_mut().enumerate() {
            (row[0], row[columns + 1]) = (left_halo[i], right_halo[i]);
        }
        Ok(())
    }

    /// Moves the points of one colour towards the mean of their neighbours. Returns the largest move.
    fn relax(&mut self, colour: usize, omega: f64) -> f64 {
        let (u, mut largest) = (&mut self.values, 0.0_f64);
        for i in 1..=self.len[0] {
            for j in (1 + (self.first[0] + i + self.first[1] + colour) % 2..=self.len[1]).step_by(2) {
                let sum = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1];
                let step = omega * (sum / 4.0 - u[i][j]);
                u[i][j] += step;
                largest = largest.max(step.abs());
            }
        }
        largest
    }

    /// Returns whether the solution is as near the analytic one as a mesh of this size allows.
    fn solve(&mut self, n: usize) -> Result<bool> {
        let h = 1.0 / (n + 1) as f64;
        let (omega, mut change, mut sweeps) = (2.0 / (1.0 + (PI * h).sin()), f64::INFINITY, 0);
        while change > TOLERANCE {
            change = 0.0;
            for colour in 0..2 {
                change = change.max(self.relax(colour, omega));
                self.swap_halos()?;
            }
            change = self.grid.all_reduce(change, Max)?;
            sweeps += 1;
        }

        let points = (1..=self.len[0]).flat_map(|i| (1..=self.len[1]).map(move |j| (i, j)));
        let wanted = |i, j| exact((self.first[0] + i) as f64 * h, (self.first[1] + j) as f64 * h);
        let error = points.map(|(i, j)| (self.values[i][j] - wanted(i, j)).abs()).fold(0.0, f64::max);
        let error = self.grid.all_reduce(error, Max)?;

        let is_right = error < h * h;
        if self.grid.rank() == 0 {
            let verdict = if is_right { "ok" } else { "WRONG" };
            println!("{n} x {n} points, {sweeps} sweeps, largest error {error:.3e}: {verdict}");
        }
        Ok(is_right)
    }
}

fn main() -> ExitCode {
    let is_right = tutti_mpi::run(|world| {
        let Ok(n @ 1..=4000) = std::env::args().nth(1).map_or(Ok(200), |text| text.parse()) else {
            return Err("usage: heat [points per side, from 1 to 4000]".into());
        };
        // A row or column of ranks needs at least one point. Ranks beyond that get no grid.
        let dims = balanced_dims(world.size(), [0, 0])?.map(|len| len.min(n));
        let Some(grid) = world.grid(dims, [false; 2])? else { return Ok(true) };
        Ok(Tile::new(grid, n).solve(n)?)
    });
    if is_right { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
