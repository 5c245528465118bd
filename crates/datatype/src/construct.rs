//! The general constructors, and the record of a constructor's arguments.

use crate::typemap::{Shape, TypeMap};
use crate::{Basic, Datatype, Distribution, Error, ErrorKind, Order};

/// How a struct gets its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StructBounds {
    /// From its resized members alone, if it has any. Otherwise from all its members, padded to their alignment.
    Standard,
    /// From all its members, as programs that are built for MPICH expect.
    Mpich,
}

impl StructBounds {
    /// Whether a struct of these members is padded, if no bound of theirs sticks.
    fn pads(self, blocklengths: &[i64], types: &[Datatype]) -> bool {
        let is_of_one_type =
            types.windows(2).all(|pair| pair[0].original() == pair[1].original()) && !types.contains(&Basic::Lb.into());
        let shapes = || blocklengths.iter().zip(types).filter(|&(&length, _)| length > 0).map(|(_, old)| old.shape());
        // MPICH pads packed records of different types, but neither the standard nor a C compiler does.
        let is_packed = shapes().all(|shape| shape.resized) && !shapes().all(Shape::is_aligned);
        self == Self::Standard || !(is_of_one_type || is_packed)
    }
}

/// The call that made a derived type, with its arguments as they were given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constructor {
    Dup {
        old: Datatype,
    },
    Contiguous {
        count: i64,
        old: Datatype,
    },
    Vector {
        count: i64,
        blocklength: i64,
        stride: i64,
        old: Datatype,
    },
    Hvector {
        count: i64,
        blocklength: i64,
        stride: isize,
        old: Datatype,
    },
    Indexed {
        blocklengths: Vec<i64>,
        displacements: Vec<i64>,
        old: Datatype,
    },
    Hindexed {
        blocklengths: Vec<i64>,
        displacements: Vec<isize>,
        old: Datatype,
    },
    IndexedBlock {
        blocklength: i64,
        displacements: Vec<i64>,
        old: Datatype,
    },
    HindexedBlock {
        blocklength: i64,
        displacements: Vec<isize>,
        old: Datatype,
    },
    Struct {
        blocklengths: Vec<i64>,
        displacements: Vec<isize>,
        types: Vec<Datatype>,
        bounds: StructBounds,
    },
    Subarray {
        sizes: Vec<i64>,
        subsizes: Vec<i64>,
        starts: Vec<i64>,
        order: Order,
        old: Datatype,
    },
    Darray {
        size: i64,
        rank: i64,
        gsizes: Vec<i64>,
        distribs: Vec<Distribution>,
        /// `None` stands for `MPI_DISTRIBUTE_DFLT_DARG`.
        dargs: Vec<Option<i64>>,
        psizes: Vec<i64>,
        order: Order,
        old: Datatype,
    },
    Resized {
        lb: isize,
        extent: isize,
        old: Datatype,
    },
    /// `None` stands for `MPI_UNDEFINED`.
    F90Real {
        precision: Option<i32>,
        range: Option<i32>,
    },
    F90Complex {
        precision: Option<i32>,
        range: Option<i32>,
    },
    F90Integer {
        range: i32,
    },
}

impl Constructor {
    /// The datatypes among the arguments.
    pub fn types(&self) -> &[Datatype] {
        use Constructor::*;
        match self {
            Dup { old }
            | Contiguous { old, .. }
            | Vector { old, .. }
            | Hvector { old, .. }
            | Indexed { old, .. }
            | Hindexed { old, .. }
            | IndexedBlock { old, .. }
            | HindexedBlock { old, .. }
            | Subarray { old, .. }
            | Darray { old, .. }
            | Resized { old, .. } => std::slice::from_ref(old),
            Struct { types, .. } => types,
            F90Real { .. } | F90Complex { .. } | F90Integer { .. } => &[],
        }
    }

    /// The type that this call makes, given its map or `None` if that overflowed.
    pub(crate) fn build(self, map: Option<TypeMap>) -> Result<Datatype, Error> {
        match map {
            Some(map) => Ok(Datatype::derived(map, Some(self))),
            None => Err(Error::argument(format!("the size or extent does not fit in 64 bits, with {}", self.brief()))),
        }
    }

    /// The arguments that decide the size and extent, in a line.
    fn brief(&self) -> String {
        use Constructor::*;
        match self {
            Contiguous { count, old } => format!("count {count} of {old:?}"),
            Vector { count, blocklength, stride, .. } => {
                format!("count {count}, blocklength {blocklength} and stride {stride}")
            }
            Hvector { count, blocklength, stride, .. } => {
                format!("count {count}, blocklength {blocklength} and a stride of {stride} bytes")
            }
            Subarray { sizes, .. } => format!("array_of_sizes {sizes:?}"),
            Darray { gsizes, .. } => format!("array_of_gsizes {gsizes:?}"),
            Resized { lb, extent, .. } => format!("lb {lb} and extent {extent}"),
            _ => "these block lengths and displacements".into(),
        }
    }
}

fn check_count(count: i64) -> Result<usize, Error> {
    usize::try_from(count).map_err(|_| Error::new(ErrorKind::Count, format!("count is {count}, which is negative")))
}

fn check_blocklength(length: i64) -> Result<usize, Error> {
    usize::try_from(length).map_err(|_| Error::argument(format!("blocklength is {length}, which is negative")))
}

fn check_blocklengths(lengths: &[i64], displacements: usize) -> Result<(), Error> {
    check_length("array_of_displacements", displacements, lengths.len())?;
    match lengths.iter().position(|&length| length < 0) {
        Some(i) => Err(Error::argument(format!("array_of_blocklengths[{i}] is {}, which is negative", lengths[i]))),
        None => Ok(()),
    }
}

pub(crate) fn check_length(name: &str, length: usize, expected: usize) -> Result<(), Error> {
    if length == expected {
        return Ok(());
    }
    Err(Error::argument(format!("{name} has {length} entries where {expected} are needed")))
}

/// The maps of blocks, each given by its length, its type and its displacement in bytes, if that fits.
fn blocks<'a>(
    blocks: impl Iterator<Item = (&'a i64, (&'a Datatype, Option<isize>))>,
) -> impl Iterator<Item = Option<TypeMap>> {
    let filled = blocks.filter(|&(&length, _)| length > 0);
    filled.map(|(&length, (old, at))| old.map().block(length as usize)?.shift(at?))
}

impl Datatype {
    /// The type of which this is a plain copy, or else this one.
    fn original(&self) -> &Datatype {
        use Constructor::*;
        let mut original = self;
        while let Some(
            Dup { old }
            | Contiguous { count: 1, old }
            | Vector { count: 1, blocklength: 1, old, .. }
            | Hvector { count: 1, blocklength: 1, old, .. },
        ) = original.constructor()
        {
            original = old;
        }
        original
    }

    /// The bytes in `extents` extents.
    fn bytes_in(&self, extents: i64) -> Option<isize> {
        self.extent().checked_mul(extents as isize)
    }

    pub fn dup(old: &Datatype) -> Result<Datatype, Error> {
        Constructor::Dup { old: old.clone() }.build(Some(old.map().clone()))
    }

    pub fn contiguous(count: i64, old: &Datatype) -> Result<Datatype, Error> {
        Constructor::Contiguous { count, old: old.clone() }.build(old.map().block(check_count(count)?))
    }

    pub fn vector(count: i64, blocklength: i64, stride: i64, old: &Datatype) -> Result<Datatype, Error> {
        let (copies, block) = (check_count(count)?, old.map().block(check_blocklength(blocklength)?));
        let step = if count > 1 { old.bytes_in(stride) } else { Some(0) };
        let map = block.and_then(|block| block.repeat(copies, step?));
        Constructor::Vector { count, blocklength, stride, old: old.clone() }.build(map)
    }

    pub fn hvector(count: i64, blocklength: i64, stride: isize, old: &Datatype) -> Result<Datatype, Error> {
        let (copies, block) = (check_count(count)?, old.map().block(check_blocklength(blocklength)?));
        let map = block.and_then(|block| block.repeat(copies, stride));
        Constructor::Hvector { count, blocklength, stride, old: old.clone() }.build(map)
    }

    pub fn indexed(blocklengths: &[i64], displacements: &[i64], old: &Datatype) -> Result<Datatype, Error> {
        check_blocklengths(blocklengths, displacements.len())?;
        let places = displacements.iter().map(|&at| (old, old.bytes_in(at)));
        let map = TypeMap::join(blocks(blocklengths.iter().zip(places)));
        Constructor::Indexed {
            blocklengths: blocklengths.into(),
            displacements: displacements.into(),
            old: old.clone(),
        }
        .build(map)
    }

    pub fn hindexed(blocklengths: &[i64], displacements: &[isize], old: &Datatype) -> Result<Datatype, Error> {
        check_blocklengths(blocklengths, displacements.len())?;
        let map = TypeMap::join(blocks(blocklengths.iter().zip(displacements.iter().map(|&at| (old, Some(at))))));
        Constructor::Hindexed {
            blocklengths: blocklengths.into(),
            displacements: displacements.into(),
            old: old.clone(),
        }
        .build(map)
    }

    pub fn indexed_block(blocklength: i64, displacements: &[i64], old: &Datatype) -> Result<Datatype, Error> {
        let block = old.map().block(check_blocklength(blocklength)?);
        let map = block
            .and_then(|block| block.place(displacements.iter().map(|&at| old.bytes_in(at)).collect::<Option<_>>()?));
        Constructor::IndexedBlock { blocklength, displacements: displacements.into(), old: old.clone() }.build(map)
    }

    pub fn hindexed_block(blocklength: i64, displacements: &[isize], old: &Datatype) -> Result<Datatype, Error> {
        let map = old.map().block(check_blocklength(blocklength)?).and_then(|block| block.place(displacements.into()));
        Constructor::HindexedBlock { blocklength, displacements: displacements.into(), old: old.clone() }.build(map)
    }

    /// A struct with the bounds that the standard gives it.
    pub fn structure(blocklengths: &[i64], displacements: &[isize], types: &[Datatype]) -> Result<Datatype, Error> {
        Datatype::structure_by(StructBounds::Standard, blocklengths, displacements, types)
    }

    pub fn structure_by(
        bounds: StructBounds,
        blocklengths: &[i64],
        displacements: &[isize],
        types: &[Datatype],
    ) -> Result<Datatype, Error> {
        check_blocklengths(blocklengths, displacements.len())?;
        check_length("array_of_types", types.len(), blocklengths.len())?;
        let members = blocks(blocklengths.iter().zip(types.iter().zip(displacements.iter().copied().map(Some))));
        let map = match bounds {
            StructBounds::Standard => TypeMap::join(members.map(|member| member.map(TypeMap::stick))),
            StructBounds::Mpich => TypeMap::join(members),
        };
        let map = if bounds.pads(blocklengths, types) { map.and_then(TypeMap::pad) } else { map };
        Constructor::Struct {
            blocklengths: blocklengths.into(),
            displacements: displacements.into(),
            types: types.into(),
            bounds,
        }
        .build(map)
    }

    pub fn resized(lb: isize, extent: isize, old: &Datatype) -> Result<Datatype, Error> {
        Constructor::Resized { lb, extent, old: old.clone() }.build(old.map().clone().resize(lb, extent))
    }
}
