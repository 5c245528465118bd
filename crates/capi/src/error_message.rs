//! The codes of the library's own errors, and the message that each stands for.
//!
//! The first message of a class gets the class itself as its code, for the programs that compare the two. Each other
//! message gets a code of its own, with the class in its low byte, so that the class is still the exit status of a
//! program that exits with the code. The bits above come from a hash of the message, so a code that has been
//! forgotten, or that comes from another process, is all but sure to find no message here but its own.
//!
//! In an ABI whose codes are all classes, a class has its latest message.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::abi;

const CLASS_BITS: u32 = 8;
const CLASS_MASK: i32 = (1 << CLASS_BITS) - 1;
/// The highest bit of a code that is not a class. No ABI's added codes start between it and its double.
const MARK: i32 = 1 << 29;
const HASH_MASK: i32 = (MARK - 1) & !CLASS_MASK;
/// How many messages are kept, beside the first of each class.
const MOST_KEPT: usize = 256;

#[derive(Default)]
pub struct Messages {
    /// By class. `None` if different errors have had the class as their code.
    first: BTreeMap<i32, Option<String>>,
    /// With their codes, the most recent last.
    later: VecDeque<(i32, String)>,
}

/// The class in a code that may have come from [`Messages::issue`], and otherwise the code itself.
pub fn class_in(code: i32) -> i32 {
    if (MARK..2 * MARK - 1).contains(&code) && code & CLASS_MASK != abi::SUCCESS { code & CLASS_MASK } else { code }
}

/// Whether this class is an outcome that programs act on, and find by comparing it with a code.
fn is_always_its_code(class: i32) -> bool {
    let is_of_tools = abi::ERROR_CLASSES.iter().any(|row| row.1 == class && row.0.starts_with("MPI_T_"));
    let is_of_faults = abi::FAULT_CLASSES.iter().any(|row| row.0 == class && !row.1.is_empty());
    is_of_tools || is_of_faults || [abi::ERR_IN_STATUS, abi::ERR_PENDING, abi::ERR_LASTCODE].contains(&class)
}

impl Messages {
    /// The code for an error of a predefined class.
    pub fn issue(&mut self, class: i32, message: &str) -> i32 {
        let message = &message[..message.floor_char_boundary(abi::MAX_ERROR_STRING as usize)];
        let first = self.first.entry(class).or_insert_with(|| Some(message.into()));
        if abi::CODES_ARE_CLASSES {
            *first = Some(message.into());
        }
        if first.as_deref() == Some(message) {
            return class;
        } else if is_always_its_code(class) {
            *first = None;
            return class;
        }
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(message) as i32;
        let mut codes = (0..).map(|step: i32| MARK | hash.wrapping_add(step << CLASS_BITS) & HASH_MASK | class);
        let code = codes.find(|&code| self.of(code).is_none_or(|known| known == message)).expect("few are in use");
        self.later.retain(|&(other, _)| other != code);
        if self.later.len() == MOST_KEPT {
            self.later.pop_front();
        }
        self.later.push_back((code, message.into()));
        code
    }

    /// The message of `code`, if it is known.
    pub fn of(&self, code: i32) -> Option<&str> {
        match self.first.get(&code) {
            Some(first) => first.as_deref(),
            None => self.later.iter().find(|row| row.0 == code).map(|row| row.1.as_str()),
        }
    }
}
