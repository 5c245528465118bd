//! The predefined datatypes.

/// How a single number is held in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Signed(usize),
    Unsigned(usize),
    F16,
    Bf16,
    F32,
    F64,
    #[cfg(target_arch = "x86_64")]
    X87,
    F128,
}

impl Number {
    pub const fn size(self) -> usize {
        match self {
            Signed(size) | Unsigned(size) => size,
            F16 | Bf16 => 2,
            F32 => 4,
            F64 => 8,
            #[cfg(target_arch = "x86_64")]
            X87 => 16,
            F128 => 16,
        }
    }
}

/// What a predefined type holds, which decides the operations that apply to it.
#[derive(Clone, Copy)]
pub(crate) enum Class {
    Integer(Number),
    Logical(Number),
    Real(Number),
    Complex(Number),
    /// Bytes with no meaning as a number.
    Bits,
    /// Data that can only be moved.
    Opaque(Number),
    /// A value and its index.
    Pair(Basic, Basic),
    /// A bound of MPI-1, which holds no data.
    Marker,
}

use Class::*;
use Number::*;

#[cfg(target_arch = "x86_64")]
const LONG_DOUBLE: Number = X87;
#[cfg(not(target_arch = "x86_64"))]
const LONG_DOUBLE: Number = F128;
const CHAR: Number = if std::ffi::c_char::MIN == 0 { Unsigned(1) } else { Signed(1) };

macro_rules! predefined {
    ($($variant:ident $name:literal $class:expr;)*) => {
        /// A predefined datatype. Fortran types have gfortran's sizes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Basic {
            $(#[doc = $name] $variant,)*
        }

        impl Basic {
            /// Every predefined type, in the order of `basic as usize`.
            pub const ALL: &[Basic] = &[$(Basic::$variant,)*];

            /// The name that `MPI_Type_get_name` gives.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Basic::$variant => $name,)*
                }
            }

            pub(crate) const fn class(self) -> Class {
                match self {
                    $(Basic::$variant => $class,)*
                }
            }
        }
    };
}

predefined! {
    Char "MPI_CHAR" Integer(CHAR);
    SignedChar "MPI_SIGNED_CHAR" Integer(Signed(1));
    UnsignedChar "MPI_UNSIGNED_CHAR" Integer(Unsigned(1));
    Short "MPI_SHORT" Integer(Signed(2));
    UnsignedShort "MPI_UNSIGNED_SHORT" Integer(Unsigned(2));
    Int "MPI_INT" Integer(Signed(4));
    Unsigned "MPI_UNSIGNED" Integer(Unsigned(4));
    Long "MPI_LONG" Integer(Signed(8));
    UnsignedLong "MPI_UNSIGNED_LONG" Integer(Unsigned(8));
    LongLong "MPI_LONG_LONG_INT" Integer(Signed(8));
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" Integer(Unsigned(8));
    Int8 "MPI_INT8_T" Integer(Signed(1));
    Int16 "MPI_INT16_T" Integer(Signed(2));
    Int32 "MPI_INT32_T" Integer(Signed(4));
    Int64 "MPI_INT64_T" Integer(Signed(8));
    Uint8 "MPI_UINT8_T" Integer(Unsigned(1));
    Uint16 "MPI_UINT16_T" Integer(Unsigned(2));
    Uint32 "MPI_UINT32_T" Integer(Unsigned(4));
    Uint64 "MPI_UINT64_T" Integer(Unsigned(8));
    Aint "MPI_AINT" Integer(Signed(8));
    Offset "MPI_OFFSET" Integer(Signed(8));
    Count "MPI_COUNT" Integer(Signed(8));
    Float "MPI_FLOAT" Real(F32);
    Double "MPI_DOUBLE" Real(F64);
    LongDouble "MPI_LONG_DOUBLE" Real(LONG_DOUBLE);
    Float16 "MPIX_C_FLOAT16" Real(F16);
    Bfloat16 "MPIX_BFLOAT16" Real(Bf16);
    CBool "MPI_C_BOOL" Logical(Unsigned(1));
    CFloatComplex "MPI_C_COMPLEX" Complex(F32);
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Complex(F64);
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" Complex(LONG_DOUBLE);
    CxxBool "MPI_CXX_BOOL" Logical(Unsigned(1));
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Complex(F32);
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Complex(F64);
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" Complex(LONG_DOUBLE);
    Wchar "MPI_WCHAR" Opaque(Unsigned(4));
    Byte "MPI_BYTE" Bits;
    Packed "MPI_PACKED" Opaque(Unsigned(1));

    Character "MPI_CHARACTER" Integer(CHAR);
    Integer "MPI_INTEGER" Integer(Signed(4));
    Integer1 "MPI_INTEGER1" Integer(Signed(1));
    Integer2 "MPI_INTEGER2" Integer(Signed(2));
    Integer4 "MPI_INTEGER4" Integer(Signed(4));
    Integer8 "MPI_INTEGER8" Integer(Signed(8));
    Integer16 "MPI_INTEGER16" Integer(Signed(16));
    Real "MPI_REAL" Real(F32);
    DoublePrecision "MPI_DOUBLE_PRECISION" Real(F64);
    Real2 "MPI_REAL2" Real(F16);
    Real4 "MPI_REAL4" Real(F32);
    Real8 "MPI_REAL8" Real(F64);
    Real16 "MPI_REAL16" Real(F128);
    Complex "MPI_COMPLEX" Complex(F32);
    DoubleComplex "MPI_DOUBLE_COMPLEX" Complex(F64);
    Complex4 "MPI_COMPLEX4" Complex(F16);
    Complex8 "MPI_COMPLEX8" Complex(F32);
    Complex16 "MPI_COMPLEX16" Complex(F64);
    Complex32 "MPI_COMPLEX32" Complex(F128);
    Logical "MPI_LOGICAL" Logical(Unsigned(4));
    Logical1 "MPI_LOGICAL1" Logical(Unsigned(1));
    Logical2 "MPI_LOGICAL2" Logical(Unsigned(2));
    Logical4 "MPI_LOGICAL4" Logical(Unsigned(4));
    Logical8 "MPI_LOGICAL8" Logical(Unsigned(8));
    Logical16 "MPI_LOGICAL16" Logical(Unsigned(16));

    FloatInt "MPI_FLOAT_INT" Pair(Basic::Float, Basic::Int);
    DoubleInt "MPI_DOUBLE_INT" Pair(Basic::Double, Basic::Int);
    LongInt "MPI_LONG_INT" Pair(Basic::Long, Basic::Int);
    ShortInt "MPI_SHORT_INT" Pair(Basic::Short, Basic::Int);
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair(Basic::LongDouble, Basic::Int);
    TwoInt "MPI_2INT" Pair(Basic::Int, Basic::Int);
    TwoInteger "MPI_2INTEGER" Pair(Basic::Integer, Basic::Integer);
    TwoReal "MPI_2REAL" Pair(Basic::Real, Basic::Real);
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair(Basic::DoublePrecision, Basic::DoublePrecision);

    Lb "MPI_LB" Marker;
    Ub "MPI_UB" Marker;
}

impl Basic {
    /// The bytes of data in one element, without padding.
    pub const fn size(self) -> usize {
        match self.class() {
            Integer(number) | Logical(number) | Real(number) | Opaque(number) => number.size(),
            Complex(part) => 2 * part.size(),
            Bits => 1,
            Pair(value, index) => value.size() + index.size(),
            Marker => 0,
        }
    }

    pub(crate) const fn alignment(self) -> usize {
        match self.class() {
            Complex(part) => part.size(),
            Pair(value, index) if value.size() > index.size() => value.size(),
            Pair(_, index) => index.size(),
            Marker => 1,
            _ => self.size(),
        }
    }

    /// The size in the external32 representation.
    pub(crate) const fn external_size(self) -> usize {
        match (self, self.class()) {
            (Basic::Long | Basic::UnsignedLong, _) => 4,
            (Basic::Wchar, _) => 2,
            (_, Pair(value, index)) => value.external_size() + index.external_size(),
            _ => self.size(),
        }
    }
}
