//! Why a call failed.

use tutti_datatype::ErrorKind;

use crate::abi;
use crate::comm::Comm;
use crate::file::File;
use crate::{error_class, error_code};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error on its way to a handler. It is one pointer, so a `Result` travels in registers.
pub struct Failure(pub Box<Details>);

pub struct Details {
    /// An error class, or the code that a callback returned.
    pub code: i32,
    pub message: String,
    /// The communicator whose handler takes the error, if the call's parameters do not name it.
    pub comm: Option<Comm>,
    /// The same for a file.
    pub file: Option<File>,
    /// Whether programs answer this error in a collective by calling again on this rank alone.
    pub is_repeatable: bool,
}

/// Returns a failure of the class `abi::$class` with a formatted message. Hot paths call [`refuse`] instead.
macro_rules! fail {
    ($class:ident, $($message:tt)*) => {
        return Err($crate::failure::Failure::new($crate::abi::$class, format!($($message)*)))
    };
}
pub(crate) use fail;

impl Failure {
    #[cold]
    pub fn new(code: i32, message: String) -> Self {
        Self(Box::new(Details { code, message, comm: None, file: None, is_repeatable: false }))
    }

    /// Sends the error to the handler of `comm`.
    #[cold]
    pub fn on(mut self, comm: Option<&Comm>) -> Self {
        self.0.comm = comm.cloned();
        self
    }

    /// Sends the error to the handler of `file`.
    #[cold]
    pub fn on_file(mut self, file: &File) -> Self {
        self.0.file = Some(file.clone());
        self
    }

    /// The error as the core passes it to other ranks.
    pub fn to_core(&self) -> tutti_core::Error {
        let class = error_code::class_of(self.0.code).unwrap_or(abi::ERR_OTHER);
        tutti_core::Error::new(error_class::numbered(class), &self.0.message)
    }

    /// Fails if the user's function `what` returned anything but success.
    pub fn from_callback(code: i32, what: &str) -> Result<()> {
        if code == abi::SUCCESS {
            return Ok(());
        }
        let known = if error_code::class_of(code).is_some() { code } else { abi::ERR_OTHER };
        Err(Self::new(known, format!("{what} returned {code}")))
    }
}

/// The argument `name` has a bad `value`; `why` completes the sentence.
#[cold]
#[inline(never)]
pub fn refuse(class: i32, name: &str, value: i64, why: &str) -> Failure {
    Failure::new(class, format!("{name} is {value}, {why}"))
}

#[cold]
#[inline(never)]
pub fn null_pointer(name: &str) -> Failure {
    Failure::new(abi::ERR_ARG, format!("{name} is a null pointer"))
}

impl From<tutti_core::Error> for Failure {
    #[cold]
    fn from(error: tutti_core::Error) -> Self {
        Self::new(error_class::number(error.class()), error.to_string())
    }
}

impl From<tutti_datatype::Error> for Failure {
    fn from(error: tutti_datatype::Error) -> Self {
        let class = match error.kind() {
            ErrorKind::Count => abi::ERR_COUNT,
            ErrorKind::Argument => abi::ERR_ARG,
            ErrorKind::Type => abi::ERR_TYPE,
        };
        Self::new(class, error.to_string())
    }
}
