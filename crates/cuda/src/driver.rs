//! What Tutti uses of `libcuda.so.1`, under the names of `cuda.h`. A test holds it all against that header.

#![allow(
    non_camel_case_types,
    non_snake_case,
    clippy::missing_safety_doc,
    reason = "the header has the names and rules"
)]

use std::ffi::{CStr, c_char as char, c_int as int, c_uint as unsigned, c_void as void};
use std::{fmt, ptr};

use libloading::os::unix::Library;

type size_t = usize;
pub(crate) type CUresult = unsigned;
type CUpointer_attribute = unsigned;
pub(crate) type CUdevice = int;
type CUdeviceptr = usize;
pub(crate) type CUcontext = *mut void;
pub(crate) type CUstream = *mut void;
pub(crate) type CUevent = *mut void;

/// A call to the driver has failed. The text names both it and the driver's error.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) code: CUresult,
    text: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<libloading::Error> for Error {
    fn from(cause: libloading::Error) -> Self {
        Self { code: CUDA_ERROR_NOT_INITIALIZED, text: format!("cannot use the CUDA driver: {cause}") }
    }
}

macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub(crate) const $name: unsigned = $value;)*

        pub const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $value)),*];
    };
}

constants! {
    CUDA_SUCCESS = 0;
    CUDA_ERROR_NOT_INITIALIZED = 3;
    CUDA_ERROR_NO_DEVICE = 100;
    CUDA_ERROR_NOT_READY = 600;
    CU_POINTER_ATTRIBUTE_CONTEXT = 1;
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2;
    CU_POINTER_ATTRIBUTE_BUFFER_ID = 7;
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8;
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9;
    CU_MEMORYTYPE_DEVICE = 2;
    CU_MEMHOSTALLOC_PORTABLE = 1;
    CU_STREAM_DEFAULT = 0;
    CU_EVENT_DISABLE_TIMING = 2;
}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        /// Each function's name, and the types of its parameters.
        pub const FUNCTIONS: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($type)),*])),*];

        pub(crate) struct Driver {
            $($name: unsafe extern "C" fn($($type),*) -> CUresult,)*
            _library: Library,
        }

        impl Driver {
            pub fn new(library: Library) -> Result<Self> {
                // SAFETY: the functions have these types, and the library is kept.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library }) }
            }

            $(pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                // SAFETY: passed on to the caller.
                match unsafe { (self.$name)($($parameter),*) } {
                    CUDA_SUCCESS => Ok(()),
                    code => Err(self.error(stringify!($name), code)),
                }
            })*
        }
    };
}

functions! {
    cuGetErrorName(code: CUresult, name: *mut *const char);
    cuInit(flags: unsigned);
    cuDeviceGetCount(count: *mut int);
    cuDeviceGet(device: *mut CUdevice, ordinal: int);
    cuDeviceGetName(name: *mut char, len: int, device: CUdevice);
    cuDeviceGetPCIBusId(id: *mut char, len: int, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuPointerGetAttributes(count: unsigned, names: *mut CUpointer_attribute, values: *mut *mut void, at: CUdeviceptr);
    cuMemHostAlloc(memory: *mut *mut void, len: size_t, flags: unsigned);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, len: size_t, stream: CUstream);
    cuStreamCreate(stream: *mut CUstream, flags: unsigned);
    cuStreamQuery(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuEventCreate(event: *mut CUevent, flags: unsigned);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
}

impl Driver {
    fn error(&self, call: &str, code: CUresult) -> Error {
        // These two are answers more than errors, and common ones.
        if [("cuPointerGetAttributes", CUDA_ERROR_NOT_INITIALIZED), ("cuStreamQuery", CUDA_ERROR_NOT_READY)]
            .contains(&(call, code))
        {
            return Error { code, text: String::new() };
        }
        let mut name = ptr::null();
        // SAFETY: it gives a static string, or else leaves a null pointer.
        let name = unsafe {
            let is_known = call != "cuGetErrorName" && self.cuGetErrorName(code, &mut name).is_ok() && !name.is_null();
            if is_known { CStr::from_ptr(name) } else { c"an unknown error" }
        };
        Error { code, text: format!("the CUDA driver's {call} gave {} ({code})", name.to_string_lossy()) }
    }

    /// Runs `work` with `context` current, and leaves the thread's own as it was.
    pub fn within<T>(&self, context: CUcontext, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the driver checks its handles.
        unsafe { self.cuCtxPushCurrent_v2(context) }?;
        let result = work();
        // SAFETY: the pointer is to a local.
        let popped = unsafe { self.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        result.and_then(|value| popped.map(|()| value))
    }
}
