//! What a call can fail with.

use std::fmt;

use tutti_datatype::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The standard's error classes, and then those of fault tolerance. Each ABI numbers them in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::VariantArray)]
#[repr(u8)]
pub enum Class {
    Abi,
    Access,
    Amode,
    Arg,
    Assert,
    BadFile,
    Base,
    Buffer,
    Comm,
    Conversion,
    Count,
    Dims,
    Disp,
    DupDatarep,
    Errhandler,
    File,
    FileExists,
    FileInUse,
    Group,
    InStatus,
    Info,
    InfoKey,
    InfoNokey,
    InfoValue,
    Intern,
    Io,
    Keyval,
    Locktype,
    Name,
    NoMem,
    NoSpace,
    NoSuchFile,
    NotSame,
    Op,
    Other,
    Pending,
    Port,
    ProcAborted,
    Quota,
    Rank,
    ReadOnly,
    Request,
    RmaAttach,
    RmaConflict,
    RmaFlavor,
    RmaRange,
    RmaShared,
    RmaSync,
    Root,
    Service,
    Session,
    Size,
    Spawn,
    Tag,
    Topology,
    Truncate,
    Type,
    Unknown,
    UnsupportedDatarep,
    UnsupportedOperation,
    ValueTooLarge,
    Win,
    ProcFailed,
    ProcFailedPending,
    Revoked,
}

/// A class and a message. It is one pointer, so that a `Result` stays in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(Class, String)>);

impl Error {
    /// The message names the argument and its value; the binding adds the call.
    #[cold]
    #[inline(never)]
    pub fn new(class: Class, message: impl fmt::Display) -> Self {
        Self(Box::new((class, message.to_string())))
    }

    pub fn class(&self) -> Class {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

impl From<tutti_boot::Error> for Error {
    fn from(error: tutti_boot::Error) -> Self {
        Self::new(Class::Other, error)
    }
}

impl From<tutti_datatype::Error> for Error {
    fn from(error: tutti_datatype::Error) -> Self {
        let class = match error.kind() {
            ErrorKind::Count => Class::Count,
            ErrorKind::Argument => Class::Arg,
            ErrorKind::Type => Class::Type,
        };
        Self::new(class, error)
    }
}

/// Returns an [`Error`] of the named class, with a formatted message.
#[macro_export]
macro_rules! fail {
    ($class:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::Class::$class, format_args!($($message)+)))
    };
}
