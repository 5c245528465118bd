//! The standard's hints for windows. Only those about the layout of allocated memory change anything.

use super::Window;
use crate::Info;

pub(super) const NONCONTIGUOUS: &str = "alloc_shared_noncontig";

/// Whether a hint can have a value.
type Check = fn(&str) -> bool;

const IS_FLAG: Check = |value| value.parse::<bool>().is_ok();
const IS_ORDERING: Check =
    |value| value == "none" || value.split(',').all(|pair| ["rar", "raw", "war", "waw"].contains(&pair.trim()));

/// Each hint, with its default.
const HINTS: [(&str, &str, Check); 7] = [
    ("no_locks", "false", IS_FLAG),
    ("accumulate_ordering", "rar,raw,war,waw", IS_ORDERING),
    ("accumulate_ops", "same_op_no_op", |value| ["same_op", "same_op_no_op"].contains(&value)),
    ("mpi_accumulate_granularity", "0", |value| value.parse::<usize>().is_ok()),
    ("same_size", "false", IS_FLAG),
    ("same_disp_unit", "false", IS_FLAG),
    (NONCONTIGUOUS, "false", IS_FLAG),
];

pub(super) fn defaults() -> Info {
    let mut hints = Info::new();
    HINTS.iter().for_each(|(key, default, _)| hints.set(key, default));
    hints
}

pub(super) fn alignment(info: &Info) -> Option<usize> {
    info.get("mpi_minimum_memory_alignment")?
        .trim()
        .parse()
        .ok()
        .filter(|bytes: &usize| bytes.is_power_of_two() && *bytes <= 1 << 30)
}

impl Window {
    /// Takes the hints that it knows from `info`.
    pub fn set_hints(&self, info: &Info) {
        for (key, _, is_valid) in HINTS {
            if let Some(value) = info.get(key).map(str::trim).filter(|value| is_valid(value)) {
                self.hints.borrow_mut().set(key, value);
            }
        }
    }

    pub fn hints(&self) -> Info {
        self.hints.borrow().clone()
    }
}
