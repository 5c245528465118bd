//! Random datatypes, each with its type map written out entry by entry.

use fastrand::Rng;
use tutti_datatype::{Basic, Constructor, Datatype, Distribution, Order, StructBounds};

#[derive(Clone)]
pub struct Model {
    pub datatype: Datatype,
    pub map: Map,
}

#[derive(Clone, Default)]
pub struct Map {
    /// Pair types appear as their two fields.
    pub entries: Vec<(isize, Basic)>,
    /// The predefined types that the data came from.
    pub origins: Vec<Basic>,
    /// Absent when there is neither data nor resizing.
    pub bounds: Option<(isize, isize)>,
    /// The bounds of the parts that have been resized.
    markers: Option<(isize, isize)>,
    alignment: isize,
}

impl Map {
    pub fn extent(&self) -> isize {
        self.bounds.map_or(0, |(lb, ub)| ub - lb)
    }

    /// The displacement of every packed byte of `count` elements.
    pub fn bytes(&self, count: usize) -> Vec<isize> {
        let one = || self.entries.iter().flat_map(|&(at, basic)| at..at + basic.size() as isize);
        (0..count as isize).flat_map(|i| one().map(move |at| at + i * self.extent())).collect()
    }

    fn add(&mut self, old: &Map, length: i64, at: isize) {
        let Some((lb, ub)) = old.bounds else { return };
        for origin in (0..length as isize).map(|i| at + i * old.extent()) {
            self.entries.extend(old.entries.iter().map(|&(at, basic)| (origin + at, basic)));
            self.origins.extend(&old.origins);
            self.origins.dedup();
            let (low, high) = self.bounds.unwrap_or((isize::MAX, isize::MIN));
            self.bounds = Some((low.min(origin + lb), high.max(origin + ub)));
            if old.markers.is_some() {
                let (low, high) = self.markers.unwrap_or((isize::MAX, isize::MIN));
                self.markers = Some((low.min(origin + lb), high.max(origin + ub)));
            }
            self.alignment = self.alignment.max(old.alignment);
        }
    }

    fn blocks(&self, lengths: &[i64], places: &[isize]) -> Map {
        let mut map = Map::default();
        lengths.iter().zip(places).for_each(|(&length, &at)| map.add(self, length, at));
        map
    }

    /// The cells of an array whose index along every dimension is `chosen`.
    fn cells(&self, sizes: &[i64], order: Order, chosen: impl Fn(usize, i64) -> bool) -> Map {
        let (mut map, total) = (Map::default(), sizes.iter().product::<i64>());
        for cell in 0..total {
            let index = |d: usize| {
                let faster = if order == Order::C { &sizes[d + 1..] } else { &sizes[..d] };
                cell / faster.iter().product::<i64>() % sizes[d]
            };
            if (0..sizes.len()).all(|d| chosen(d, index(d))) {
                map.add(self, 1, cell as isize * self.extent());
            }
        }
        let bounds = Some((0, total as isize * self.extent()));
        Map { bounds, markers: bounds, ..map }
    }
}

fn leaf(rng: &mut Rng) -> Model {
    use Basic::*;
    let (basic, fields, extent, alignment): (_, &[_], _, _) = match rng.u8(..10) {
        0 | 1 => (Char, &[(0, Char)], 1, 1),
        2 => (Short, &[(0, Short)], 2, 2),
        3 | 4 => (Int, &[(0, Int)], 4, 4),
        5 => (Double, &[(0, Double)], 8, 8),
        6 => (Long, &[(0, Long)], 8, 8),
        7 => (Real16, &[(0, Real16)], 16, 16),
        8 => (ShortInt, &[(0, Short), (4, Int)], 8, 4),
        _ => (LongInt, &[(0, Long), (8, Int)], 16, 8),
    };
    let map = Map { entries: fields.into(), origins: vec![basic], bounds: Some((0, extent)), markers: None, alignment };
    Model { datatype: basic.into(), map }
}

/// A type nested up to `depth` deep, with a few thousand entries at most.
pub fn random(rng: &mut Rng, rule: StructBounds, depth: u32) -> Model {
    if depth == 0 {
        return leaf(rng);
    }
    let old = random(rng, rule, depth - 1);
    if old.map.entries.len() > 150 || old.map.extent().abs() > 4000 {
        return old;
    }
    let count = if rng.u8(..3) == 0 { rng.usize(15..40) } else { rng.usize(..5) };
    match rng.u8(..14) {
        0 | 1 => structure(rng, rule, depth, old, count),
        2 => subarray(rng, &old),
        3 => darray(rng, &old),
        4 => {
            let (lb, extent) = (rng.isize(-9..9), rng.isize(-9..40) + old.map.extent() * rng.isize(0..2));
            let datatype = Datatype::resized(lb, extent, &old.datatype).unwrap();
            let bounds = Some((lb, lb + extent));
            Model { datatype, map: Map { bounds, markers: bounds, ..old.map } }
        }
        _ => blocks(rng, &old, count),
    }
}

fn blocks(rng: &mut Rng, Model { datatype: old, map }: &Model, count: usize) -> Model {
    let (n, length, extent) = (count as i64, rng.i64(0..12).min(rng.i64(1..5)), map.extent());
    let (stride, byte_stride) = (rng.i64(-4..8), rng.isize(-20..20) + length as isize * extent);
    let (equal, varied): (_, Vec<_>) = (vec![length; count], (0..count).map(|_| rng.i64(0..4)).collect());
    // Blocks mostly touch in one type and mostly lie apart in another.
    let (jumps, mut next) = (rng.u8(1..20), 0);
    let mut step = || length + if rng.u8(..jumps) == 0 { rng.i64(-8..20) } else { 0 };
    let indices: Vec<_> = (0..count).map(|_| (next += step(), next).1).collect();
    let scaled: Vec<_> = indices.iter().map(|&index| index as isize * extent).collect();
    let odd: Vec<_> = scaled.iter().map(|at| at + rng.isize(0..3)).collect();
    let every = |stride: isize| (0..count as isize).map(|i| i * stride).collect::<Vec<_>>();
    let (datatype, map) = match rng.u8(..8) {
        0 => (Datatype::contiguous(n, old), map.blocks(&[n], &[0])),
        1 => (Datatype::vector(n, length, stride, old), map.blocks(&equal, &every(stride as isize * extent))),
        2 => (Datatype::hvector(n, length, byte_stride, old), map.blocks(&equal, &every(byte_stride))),
        3 => (Datatype::indexed(&varied, &indices, old), map.blocks(&varied, &scaled)),
        4 => (Datatype::hindexed(&equal, &odd, old), map.blocks(&equal, &odd)),
        5 => (Datatype::indexed_block(length, &indices, old), map.blocks(&equal, &scaled)),
        6 => (Datatype::hindexed_block(length, &odd, old), map.blocks(&equal, &odd)),
        _ => (Datatype::dup(old), map.clone()),
    };
    Model { datatype: datatype.unwrap(), map }
}

fn uncopied(datatype: &Datatype) -> &Datatype {
    match datatype.constructor() {
        Some(Constructor::Dup { old } | Constructor::Contiguous { count: 1, old }) => uncopied(old),
        Some(Constructor::Vector { count: 1, blocklength: 1, old, .. }) => uncopied(old),
        Some(Constructor::Hvector { count: 1, blocklength: 1, old, .. }) => uncopied(old),
        _ => datatype,
    }
}

fn structure(rng: &mut Rng, rule: StructBounds, depth: u32, shared: Model, count: usize) -> Model {
    let (mut lengths, mut places, mut types, mut map) = (vec![], vec![], vec![], Map::default());
    let (mut are_all_resized, mut is_one_packed) = (true, false);
    for _ in 0..count {
        let depth = if count > 5 { 0 } else { rng.u32(..depth) };
        let field = if rng.u8(..3) == 0 { shared.clone() } else { random(rng, rule, depth) };
        let at = map.bounds.map_or(0, |(_, ub)| ub) + rng.isize(0..2) * rng.isize(-30..30);
        let length = rng.i64(0..4);
        map.add(&field.map, length, at);
        are_all_resized &= length == 0 || field.map.markers.is_some();
        is_one_packed |= length > 0 && field.map.extent() % field.map.alignment.max(1) != 0;
        lengths.push(length);
        places.push(at);
        types.push(field.datatype);
    }
    let is_padded = if rule == StructBounds::Standard {
        map.bounds = map.markers.or(map.bounds);
        map.markers.is_none()
    } else {
        types.iter().any(|other| uncopied(other) != uncopied(&types[0])) && !(are_all_resized && is_one_packed)
    };
    while let Some((lb, ub)) = &mut map.bounds
        && is_padded
        && (*ub - *lb) % map.alignment.max(1) != 0
    {
        *ub += 1;
    }
    Model { datatype: Datatype::structure_by(rule, &lengths, &places, &types).unwrap(), map }
}

fn array(rng: &mut Rng) -> (Vec<i64>, Order) {
    let dimensions = rng.usize(1..4);
    let sizes = (0..dimensions).map(|_| rng.i64(1..[60, 12, 6][dimensions - 1])).collect();
    (sizes, if rng.bool() { Order::C } else { Order::Fortran })
}

fn subarray(rng: &mut Rng, old: &Model) -> Model {
    let (sizes, order) = array(rng);
    let starts: Vec<_> = sizes.iter().map(|&size| rng.i64(0..=size / 2)).collect();
    let parts: Vec<_> =
        sizes.iter().zip(&starts).map(|(size, start)| rng.i64(0..=2 * size).min(size - start)).collect();
    Model {
        datatype: Datatype::subarray(&sizes, &parts, &starts, order, &old.datatype).unwrap(),
        map: old.map.cells(&sizes, order, |d, index| (starts[d]..starts[d] + parts[d]).contains(&index)),
    }
}

fn darray(rng: &mut Rng, old: &Model) -> Model {
    let (sizes, order) = array(rng);
    let (mut kinds, mut dargs, mut grid, mut widths, mut place, mut rank) = (vec![], vec![], vec![], vec![], vec![], 0);
    for &size in &sizes {
        let (processes, extra) = (rng.i64(1..4), rng.i64(0..2) * rng.i64(0..4));
        let (kind, processes, default) = match rng.u8(..5) {
            0 => (Distribution::None, 1, size),
            1 | 2 => (Distribution::Block, processes, (size + processes - 1) / processes),
            _ => (Distribution::Cyclic, processes, 1),
        };
        let coordinate = rng.i64(0..processes);
        rank = rank * processes + coordinate;
        kinds.push(kind);
        dargs.push((extra > 0).then_some(default + extra));
        grid.push(processes);
        widths.push(default + extra);
        place.push(coordinate);
    }
    let size = grid.iter().product();
    Model {
        datatype: Datatype::darray(size, rank, &sizes, &kinds, &dargs, &grid, order, &old.datatype).unwrap(),
        map: old.map.cells(&sizes, order, |d, index| index / widths[d] % grid[d] == place[d]),
    }
}
