//! The number and the meaning of each of the standard's error classes.

use tutti_core::Class;

use crate::abi;

macro_rules! classes {
    ($($class:ident = $number:ident, $meaning:literal;)*) => {
        pub fn number(class: Class) -> i32 {
            match class {
                $(Class::$class => abi::$number,)*
                Class::ProcFailed => abi::FAULT_CLASSES[0].0,
                Class::ProcFailedPending => abi::FAULT_CLASSES[1].0,
                Class::Revoked => abi::FAULT_CLASSES[2].0,
            }
        }

        #[allow(unreachable_patterns, reason = "an ABI that lacks a class gives it the number of another")]
        pub fn numbered(number: i32) -> Class {
            match number {
                $(abi::$number => Class::$class,)*
                _ => Class::Other,
            }
        }

        /// What the predefined class of this number means.
        #[allow(unreachable_patterns, reason = "as above")]
        pub fn meaning(number: i32) -> &'static str {
            match number {
                $(abi::$number => $meaning,)*
                abi::SUCCESS => "no error",
                abi::ERR_LASTCODE => "the last predefined error code",
                _ => {
                    let of_faults = abi::FAULT_CLASSES.iter().find(|class| class.0 == number);
                    of_faults.map_or("error in the tool interface", |class| class.1)
                }
            }
        }
    };
}

classes! {
    Abi = ERR_ABI, "the ABI cannot be set up";
    Access = ERR_ACCESS, "permission denied";
    Amode = ERR_AMODE, "invalid access mode";
    Arg = ERR_ARG, "invalid argument";
    Assert = ERR_ASSERT, "invalid assertion";
    BadFile = ERR_BAD_FILE, "invalid file name";
    Base = ERR_BASE, "invalid base address";
    Buffer = ERR_BUFFER, "invalid buffer";
    Comm = ERR_COMM, "invalid communicator";
    Conversion = ERR_CONVERSION, "a data conversion function failed";
    Count = ERR_COUNT, "invalid count";
    Dims = ERR_DIMS, "invalid dimensions";
    Disp = ERR_DISP, "invalid displacement";
    DupDatarep = ERR_DUP_DATAREP, "the data representation is registered already";
    Errhandler = ERR_ERRHANDLER, "invalid error handler";
    File = ERR_FILE, "invalid file handle";
    FileExists = ERR_FILE_EXISTS, "the file exists";
    FileInUse = ERR_FILE_IN_USE, "the file is in use";
    Group = ERR_GROUP, "invalid group";
    InStatus = ERR_IN_STATUS, "the error is in a status";
    Info = ERR_INFO, "invalid info object";
    InfoKey = ERR_INFO_KEY, "invalid info key";
    InfoNokey = ERR_INFO_NOKEY, "no such info key";
    InfoValue = ERR_INFO_VALUE, "invalid info value";
    Intern = ERR_INTERN, "internal error";
    Io = ERR_IO, "input or output failed";
    Keyval = ERR_KEYVAL, "invalid attribute key";
    Locktype = ERR_LOCKTYPE, "invalid lock type";
    Name = ERR_NAME, "no such service name";
    NoMem = ERR_NO_MEM, "out of memory";
    NoSpace = ERR_NO_SPACE, "out of space";
    NoSuchFile = ERR_NO_SUCH_FILE, "no such file";
    NotSame = ERR_NOT_SAME, "the ranks' arguments differ";
    Op = ERR_OP, "invalid operation";
    Other = ERR_OTHER, "other error";
    Pending = ERR_PENDING, "the request is pending";
    Port = ERR_PORT, "invalid port name";
    ProcAborted = ERR_PROC_ABORTED, "a process has aborted";
    Quota = ERR_QUOTA, "quota exceeded";
    Rank = ERR_RANK, "invalid rank";
    ReadOnly = ERR_READ_ONLY, "the file is read-only";
    Request = ERR_REQUEST, "invalid request";
    RmaAttach = ERR_RMA_ATTACH, "the memory cannot be attached";
    RmaConflict = ERR_RMA_CONFLICT, "conflicting accesses to a window";
    RmaFlavor = ERR_RMA_FLAVOR, "wrong flavor of window";
    RmaRange = ERR_RMA_RANGE, "access outside the window";
    RmaShared = ERR_RMA_SHARED, "the memory cannot be shared";
    RmaSync = ERR_RMA_SYNC, "wrong synchronisation of a window";
    Root = ERR_ROOT, "invalid root";
    Service = ERR_SERVICE, "invalid service name";
    Session = ERR_SESSION, "invalid session";
    Size = ERR_SIZE, "invalid size";
    Spawn = ERR_SPAWN, "processes cannot be started";
    Tag = ERR_TAG, "invalid tag";
    Topology = ERR_TOPOLOGY, "invalid topology";
    Truncate = ERR_TRUNCATE, "message truncated";
    Type = ERR_TYPE, "invalid datatype";
    Unknown = ERR_UNKNOWN, "unknown error";
    UnsupportedDatarep = ERR_UNSUPPORTED_DATAREP, "unsupported data representation";
    UnsupportedOperation = ERR_UNSUPPORTED_OPERATION, "unsupported operation";
    ValueTooLarge = ERR_VALUE_TOO_LARGE, "value too large";
    Win = ERR_WIN, "invalid window";
}
