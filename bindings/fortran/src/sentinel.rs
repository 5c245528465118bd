//! The variables whose addresses stand for `MPI_IN_PLACE` and its kin.
//!
//! A program may hold the live copy of any of them, so they are reached as if another library defined them.

use crate::{NULL, Ref, abi};

/// Defines variables with the sizes that MPICH gives them, and the alignment that gfortran gives a common block.
macro_rules! variables {
    ($($name:ident = $symbol:literal, $bytes:literal;)*) => {$(
        std::arch::global_asm!(
            ".pushsection .bss",
            concat!(".globl ", $symbol),
            concat!(".type ", $symbol, ", %object"),
            concat!(".size ", $symbol, ", ", $bytes),
            ".balign 32",
            concat!($symbol, ": .zero ", $bytes),
            ".popsection",
        );
        unsafe extern "C" {
            #[link_name = $symbol]
            static mut $name: [u8; $bytes];
        }
    )*};
}

variables! {
    BOTTOM_IN_PLACE_STATUS = "mpipriv1_", 28;
    STATUSES_ERRCODES = "mpipriv2_", 24;
    ARGVS_ARGV = "mpiprivc_", 2;
    UNWEIGHTED = "mpifcmb5_", 4;
    WEIGHTS_EMPTY = "mpifcmb9_", 4;
    AUTOMATIC = "mpifcmba_", 4;
    F08_ARGV = "__mpi_f08_link_constants_MOD_mpi_argv_null", 1;
    F08_ARGVS = "__mpi_f08_link_constants_MOD_mpi_argvs_null", 1;
    F08_AUTOMATIC = "__mpi_f08_link_constants_MOD_mpi_buffer_automatic", 4;
    F08_ERRCODES = "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore", 4;
    F08_UNWEIGHTED = "__mpi_f08_link_constants_MOD_mpi_unweighted", 4;
    F08_WEIGHTS_EMPTY = "__mpi_f08_link_constants_MOD_mpi_weights_empty", 4;
}

// The C library has these.
unsafe extern "C" {
    static mut MPIR_F08_MPI_BOTTOM: i32;
    static mut MPIR_F08_MPI_IN_PLACE: i32;
    static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: i32;
    static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: i32;
    static mut MPI_F_STATUS_IGNORE: Ref;
    static mut MPI_F_STATUSES_IGNORE: Ref;
    safe static MPI_UNWEIGHTED: Ref;
    safe static MPI_WEIGHTS_EMPTY: Ref;
}

/// The address of a variable, or of the member of a common block at an offset.
macro_rules! place {
    ($variable:ident $(+ $offset:literal)?) => {
        Ref((&raw mut $variable)$(.wrapping_byte_add($offset))?.cast())
    };
}

/// Tells C, when the library is loaded, what Fortran passes to ignore a status.
#[used]
#[unsafe(link_section = ".init_array")]
static PUBLISH: extern "C" fn() = {
    extern "C" fn publish() {
        // SAFETY: no code that reads these has run yet.
        unsafe {
            MPI_F_STATUS_IGNORE = place!(BOTTOM_IN_PLACE_STATUS + 8);
            MPI_F_STATUSES_IGNORE = place!(STATUSES_ERRCODES);
        }
    }
    publish
};

#[inline(always)]
fn translate(argument: Ref, [bottom, in_place, automatic]: [Ref; 3]) -> Ref {
    match argument {
        _ if argument == bottom => Ref::at(abi::BOTTOM),
        _ if argument == in_place => Ref::at(abi::IN_PLACE),
        _ if argument == automatic => Ref::at(abi::BUFFER_AUTOMATIC),
        _ => argument,
    }
}

#[inline(always)]
pub fn choice(buffer: Ref) -> Ref {
    translate(buffer, [place!(BOTTOM_IN_PLACE_STATUS), place!(BOTTOM_IN_PLACE_STATUS + 4), place!(AUTOMATIC)])
}

#[inline(always)]
pub fn f08_choice(buffer: Ref) -> Ref {
    translate(buffer, [place!(MPIR_F08_MPI_BOTTOM), place!(MPIR_F08_MPI_IN_PLACE), place!(F08_AUTOMATIC)])
}

/// For one status or several, since C ignores both with one value.
#[inline(always)]
pub fn status(status: Ref) -> Ref {
    let is_ignored = status == place!(BOTTOM_IN_PLACE_STATUS + 8)
        || status == place!(MPIR_F08_MPI_STATUS_IGNORE_OBJ)
        || status == place!(STATUSES_ERRCODES)
        || status == place!(MPIR_F08_MPI_STATUSES_IGNORE_OBJ);
    if is_ignored { Ref::at(abi::STATUS_IGNORE) } else { status }
}

pub fn weights(weights: Ref) -> Ref {
    match weights {
        _ if [place!(UNWEIGHTED), place!(F08_UNWEIGHTED)].contains(&weights) => MPI_UNWEIGHTED,
        _ if [place!(WEIGHTS_EMPTY), place!(F08_WEIGHTS_EMPTY)].contains(&weights) => MPI_WEIGHTS_EMPTY,
        _ => weights,
    }
}

pub fn errcodes(codes: Ref) -> Ref {
    if [place!(STATUSES_ERRCODES + 20), place!(F08_ERRCODES)].contains(&codes) { NULL } else { codes }
}

/// Whether this is `MPI_ARGV_NULL` or `MPI_ARGVS_NULL`.
pub fn is_no_arguments(words: Ref) -> bool {
    [place!(ARGVS_ARGV), place!(ARGVS_ARGV + 1), place!(F08_ARGV), place!(F08_ARGVS)].contains(&words)
}

/// The place for the address of a detached buffer, which may be that of `MPI_BUFFER_AUTOMATIC`.
pub struct Detached(pub Ref);

impl Detached {
    pub fn place(&self) -> Ref {
        self.0
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        // SAFETY: the caller of the procedure passed a `c_ptr`.
        unsafe {
            if self.0.read::<Ref>() == Ref::at(abi::BUFFER_AUTOMATIC) {
                self.0.write(place!(F08_AUTOMATIC));
            }
        }
    }
}
