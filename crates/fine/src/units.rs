//! Gives each rank its own Fortran units. The table of `libgfortran` is one for the process, so a rank's `open` of
//! unit 10 would take over another's file. Each unit that is opened by name gets a number that no other has.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;

use crate::hook;

/// Above the numbers that programs choose. Those of `newunit=` are negative.
const FIRST_ALIAS: c_int = 1 << 30;
const HAS_FILE: c_int = 1 << 8;
const HAS_NEWUNIT: c_int = 1 << 23;

/// The start of the block that the compiler fills for each statement.
#[repr(C)]
struct Statement {
    flags: c_int,
    unit: c_int,
}

struct Aliases {
    by_rank_and_unit: BTreeMap<(i64, c_int), c_int>,
    next: c_int,
}

static ALIASES: Mutex<Aliases> = Mutex::new(Aliases { by_rank_and_unit: BTreeMap::new(), next: FIRST_ALIAS });

#[derive(PartialEq)]
enum Verb {
    Open,
    Use,
    Close,
}

fn translate(statement: &mut Statement, verb: Verb) {
    // SAFETY: it has no preconditions.
    let rank = hook!("tutti_fine_rank", fn() -> i64).map_or(-1, |rank| unsafe { rank() });
    if rank < 0 || !(0..FIRST_ALIAS).contains(&statement.unit) {
        return;
    }
    let Aliases { by_rank_and_unit: known, next } = &mut *ALIASES.lock().expect("a panic ends the process");
    let key = (rank, statement.unit);
    if verb == Verb::Open && statement.flags & HAS_NEWUNIT != 0 {
        return;
    } else if verb == Verb::Open && statement.flags & HAS_FILE != 0 {
        known.entry(key).or_insert_with(|| std::mem::replace(next, next.checked_add(1).unwrap_or(FIRST_ALIAS)));
    }
    let alias = if verb == Verb::Close { known.remove(&key) } else { known.get(&key).copied() };
    statement.unit = alias.unwrap_or(statement.unit);
}

macro_rules! statements {
    ($($verb:ident: $($name:ident),+;)+) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(statement: *mut Statement) {
            // SAFETY: the compiler passes its block.
            unsafe {
                translate(&mut *statement, Verb::$verb);
                hidden!(stringify!($name), fn(*mut Statement))(statement);
            }
        }
    )+)+};
}

statements! {
    Open: _gfortran_st_open;
    Close: _gfortran_st_close;
    Use: _gfortran_st_read, _gfortran_st_write, _gfortran_st_inquire, _gfortran_st_flush, _gfortran_st_wait_async;
    Use: _gfortran_st_rewind, _gfortran_st_backspace, _gfortran_st_endfile;
}
