//! Finding a predefined type by its properties. Fortran's kinds are gfortran's.

use crate::basic::Class;
use crate::typemap::TypeMap;
use crate::{Basic, Constructor, Datatype, Error};

/// The `typeclass` of `MPI_Type_match_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    Integer,
    Real,
    Complex,
    Logical,
}

/// Each real kind's decimal precision and exponent range, with its real and its complex type.
const REAL_KINDS: &[(i32, i32, Basic, Basic)] = &[
    (6, 37, Basic::Real4, Basic::Complex8),
    (15, 307, Basic::Real8, Basic::Complex16),
    #[cfg(target_arch = "x86_64")]
    (18, 4931, Basic::LongDouble, Basic::CLongDoubleComplex),
    (33, 4931, Basic::Real16, Basic::Complex32),
];

/// Each integer kind's decimal range.
const INTEGER_KINDS: [(i32, Basic); 5] =
    [(2, Basic::Integer1), (4, Basic::Integer2), (9, Basic::Integer4), (18, Basic::Integer8), (38, Basic::Integer16)];

fn real_kind(precision: Option<i32>, range: Option<i32>) -> Result<(Basic, Basic), Error> {
    if precision.is_none() && range.is_none() {
        return Err(Error::argument("p and r are both MPI_UNDEFINED".into()));
    }
    let (p, r) = (precision.unwrap_or(0), range.unwrap_or(0));
    match REAL_KINDS.iter().find(|kind| p <= kind.0 && r <= kind.1) {
        Some(&(_, _, real, complex)) => Ok((real, complex)),
        None => Err(Error::argument(format!("no real kind has a precision p of {p} and a range r of {r}"))),
    }
}

impl Datatype {
    /// `None` stands for `MPI_UNDEFINED`.
    pub fn f90_real(precision: Option<i32>, range: Option<i32>) -> Result<Datatype, Error> {
        Constructor::F90Real { precision, range }.build(Some(TypeMap::basic(real_kind(precision, range)?.0)))
    }

    /// `None` stands for `MPI_UNDEFINED`.
    pub fn f90_complex(precision: Option<i32>, range: Option<i32>) -> Result<Datatype, Error> {
        Constructor::F90Complex { precision, range }.build(Some(TypeMap::basic(real_kind(precision, range)?.1)))
    }

    pub fn f90_integer(range: i32) -> Result<Datatype, Error> {
        match INTEGER_KINDS.iter().find(|kind| range <= kind.0) {
            Some(&(_, basic)) => Constructor::F90Integer { range }.build(Some(TypeMap::basic(basic))),
            None => Err(Error::argument(format!("no integer kind has a range r of {range}"))),
        }
    }

    /// The predefined Fortran type of a class that has `size` bytes.
    pub fn match_size(class: TypeClass, size: i64) -> Result<Datatype, Error> {
        use Basic::*;
        let sized: &[Basic] = match class {
            TypeClass::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            TypeClass::Real => &[Real2, Real4, Real8, Real16],
            TypeClass::Complex => &[Complex4, Complex8, Complex16, Complex32],
            TypeClass::Logical => &[Logical1, Logical2, Logical4, Logical8, Logical16],
        };
        match sized.iter().find(|basic| basic.size() as i64 == size) {
            Some(&basic) => Ok(basic.into()),
            None => Err(Error::argument(format!("size is {size}, which no {class:?} type has"))),
        }
    }

    /// The predefined pair of these types. Where there is none, the standard asks for `MPI_DATATYPE_NULL`
    /// and no error.
    pub fn value_index(value: &Datatype, index: &Datatype) -> Option<Datatype> {
        let wanted = (value.as_basic()?, index.as_basic()?);
        let is_wanted = |pair: &Basic| matches!(pair.class(), Class::Pair(value, index) if (value, index) == wanted);
        Basic::ALL.iter().copied().find(is_wanted).map(Datatype::basic)
    }
}
