//! Reduction operations.

use std::ffi::c_void;

use tutti_core::coll::Reduction;
use tutti_export::mpi;

use crate::abi::{self, Handle, Language};
use crate::datatype::{Committed, Type};
use crate::failure::{Result, fail};
use crate::kind::{Callback, Count, InOut, Out, RecvBuf, SendBuf, Width, value};
use crate::state::{GATE, rank, state};
use crate::table::{Kind, Table};

/// The count is an `int`, or an `MPI_Count` for the function of `MPI_Op_create_c`.
type Function = unsafe extern "C-unwind" fn(*const u8, *mut u8, *mut c_void, *mut usize);
type UserFn = Callback<Function>;

/// A collective keeps a copy, so the user may free an operation that is in use.
#[derive(Clone, Copy)]
pub enum Op {
    Predefined(tutti_datatype::Op),
    /// `MPIX_SUM_EXACT`, which only Tutti's own header has.
    #[cfg_attr(not(abi = "mpich"), expect(dead_code))]
    ExactSum,
    User {
        function: Function,
        language: Language,
        width: Width,
        is_commutative: bool,
    },
}

value!(handle Op: Handle = |raw, name| state().ops.get(raw, name));

const PREDEFINED: [(Handle, tutti_datatype::Op); 14] = {
    use tutti_datatype::Op::*;
    [
        (abi::MAX, Max),
        (abi::MIN, Min),
        (abi::SUM, Sum),
        (abi::PROD, Prod),
        (abi::LAND, Land),
        (abi::BAND, Band),
        (abi::LOR, Lor),
        (abi::BOR, Bor),
        (abi::LXOR, Lxor),
        (abi::BXOR, Bxor),
        (abi::MINLOC, MinLoc),
        (abi::MAXLOC, MaxLoc),
        (abi::REPLACE, Replace),
        (abi::NO_OP, NoOp),
    ]
};

/// A table of the predefined operations.
pub fn table() -> Table<Op> {
    Table::with_maker(Kind::Op, builtin)
}

/// The operation that `handle` names, unless it is the user's.
pub fn builtin(handle: Handle) -> Option<Op> {
    match handle {
        #[cfg(abi = "mpich")]
        abi::MPIX_SUM_EXACT => Some(Op::ExactSum),
        _ => predefined(handle).map(Op::Predefined),
    }
}

/// The predefined operation that `handle` names, in one load.
#[inline(always)]
pub fn predefined(handle: Handle) -> Option<tutti_datatype::Op> {
    static BY_INDEX: [(Handle, tutti_datatype::Op); 256] = {
        // A place that is not filled keeps a handle which belongs elsewhere, and so matches nothing.
        let (mut ops, mut next) = ([PREDEFINED[0]; 256], 0);
        while next < PREDEFINED.len() {
            ops[abi::predefined_index(PREDEFINED[next].0)] = PREDEFINED[next];
            next += 1;
        }
        ops
    };
    let (held, op) = BY_INDEX[abi::predefined_index(handle)];
    (held == handle).then_some(op)
}

impl Op {
    /// This operation on elements of `datatype`, in a call on `comm`.
    #[inline(always)]
    pub fn on(self, comm: &tutti_core::Comm, datatype: &Committed) -> Result<Reduction> {
        match self {
            Self::Predefined(op) => Ok(Reduction::on(comm, op, datatype)?),
            Self::ExactSum => Ok(Reduction::exact_sum(comm, datatype)?),
            Self::User { function, language, width, is_commutative } => {
                Ok(user(function, language, width, is_commutative, datatype))
            }
        }
    }
}

#[inline(never)]
fn user(function: Function, language: Language, width: Width, is_commutative: bool, datatype: &Committed) -> Reduction {
    let object = datatype.0.clone();
    let call = move |input, inout, count: usize| {
        let (mut narrow, mut wide) = (count as i32, count as i64);
        let count = if width == Width::Wide { (&raw mut wide).cast() } else { (&raw mut narrow).cast() };
        // SAFETY: the core passes `count` elements at each origin, and no more than the function's width holds.
        with_handle(&object, |handle| unsafe { function(input, inout, count, &mut language.handle(handle)) });
    };
    let most = if width == Width::Wide { i64::MAX as usize } else { i32::MAX as usize };
    Reduction::user(Box::new(call), datatype, is_commutative, most, &GATE)
}

/// Runs `work` with a handle of `datatype`: the user's own, or a passing one if the user has freed that.
/// The calling thread is outside the gate.
fn with_handle(datatype: &Type, work: impl FnOnce(Handle)) {
    let passing = {
        let (_held, types) = (GATE.enter(), &state().types);
        let is_live = types.find(datatype.handle).is_some_and(|found| Type::ptr_eq(&found, datatype));
        if is_live { None } else { types.insert(datatype.clone()).ok() }
    };
    work(passing.unwrap_or(datatype.handle));
    if let Some(handle) = passing {
        let _held = GATE.enter();
        state().types.remove(handle);
    }
}

#[mpi(Op_create(Language::C), open_mpi_only(fortran(Op_create(Language::Fortran))))]
fn create(language: Language, user_fn: UserFn, commute: bool, op: Out<Op>, width: Width) -> Result<()> {
    op.give(state().ops.insert(Op::User { function: user_fn.required()?, language, width, is_commutative: commute })?)
}

#[mpi(Op_free)]
fn free(op: InOut<Op>) -> Result<()> {
    match op.get()? {
        Op::Predefined(predefined) => fail!(ERR_OP, "op is {}, which is predefined", predefined.name()),
        Op::ExactSum => fail!(ERR_OP, "op is MPIX_SUM_EXACT, which is predefined"),
        Op::User { .. } => {}
    }
    state().ops.remove(op.raw());
    op.give(abi::OP_NULL)
}

#[mpi(Op_commutative)]
fn commutative(op: Op, commute: Out<bool>) -> Result<()> {
    commute.give(match op {
        Op::Predefined(op) => !matches!(op, tutti_datatype::Op::Replace | tutti_datatype::Op::NoOp),
        Op::ExactSum => true,
        Op::User { is_commutative, .. } => is_commutative,
    })
}

#[mpi(Reduce_local)]
fn reduce_local(inbuf: SendBuf, inoutbuf: RecvBuf, count: Count, datatype: Committed, op: Op) -> Result<()> {
    if inbuf.of(count, &datatype)?.aliases(&inoutbuf.of(count, &datatype)?) {
        fail!(ERR_BUFFER, "inbuf and inoutbuf name the same memory");
    }
    let (input, inout) = (inbuf.mirror(count, &datatype)?, inoutbuf.mirror(count, &datatype)?);
    // SAFETY: the caller vouches for both arrays.
    unsafe { op.on(rank().alone(), &datatype)?.reduce_local(input.base, inout.base, count, &datatype) }?;
    inout.write_back();
    Ok(())
}
