//! Where the calling thread is in a Python program, if this process is one. It uses only Python's stable interface.

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::os::unix::Library;

type Object = *mut c_void;

/// Finds one of Python's functions, or returns `None` from the caller.
macro_rules! function {
    ($name:literal ($($parameter:ty),*) $(-> $result:ty)?) => {
        *Library::this().get::<unsafe extern "C" fn($($parameter),*) $(-> $result)?>($name).ok()?
    };
}

/// Whether this thread is one of a running interpreter's.
pub fn is_calling() -> bool {
    // SAFETY: the signatures are Python's, and neither function needs its lock.
    let ask = || unsafe {
        Some(
            function!(b"Py_IsInitialized"() -> c_int)() != 0
                && !function!(b"PyGILState_GetThisThreadState"() -> Object)().is_null(),
        )
    };
    ask() == Some(true)
}

/// The function, file and line. This waits for the interpreter's lock.
pub fn place() -> Option<String> {
    is_calling().then_some(())?;
    // SAFETY: the signatures are Python's, and its objects are used only under its lock.
    unsafe {
        let (lock, unlock) = (function!(b"PyGILState_Ensure"() -> c_int), function!(b"PyGILState_Release"(c_int)));
        let (frame, let_go) = (function!(b"PyEval_GetFrame"() -> Object), function!(b"Py_DecRef"(Object)));
        let code_of = function!(b"PyFrame_GetCode"(Object) -> Object);
        let line_of = function!(b"PyFrame_GetLineNumber"(Object) -> c_int);
        let attribute = function!(b"PyObject_GetAttrString"(Object, *const c_char) -> Object);
        let encode = function!(b"PyUnicode_EncodeFSDefault"(Object) -> Object);
        let bytes_of = function!(b"PyBytes_AsString"(Object) -> *const c_char);
        let clear_error = function!(b"PyErr_Clear"());
        let text = |code: Object, name: &CStr| {
            let value = Some(attribute(code, name.as_ptr())).filter(|value| !value.is_null())?;
            let bytes = encode(value);
            let text = (!bytes.is_null()).then(|| CStr::from_ptr(bytes_of(bytes)).to_string_lossy().into_owned());
            [bytes, value].into_iter().for_each(|object| let_go(object));
            text.or_else(|| {
                clear_error();
                None
            })
        };
        let state = lock();
        let place = Some(frame()).filter(|frame| !frame.is_null()).and_then(|frame| {
            let code = code_of(frame);
            let names = text(code, c"co_name").zip(text(code, c"co_filename"));
            let_go(code);
            names.map(|(function, file)| format!("{function} ({file}:{})", line_of(frame)))
        });
        unlock(state);
        place
    }
}
