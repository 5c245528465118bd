//! Loading libfabric, and asking what it offers.

use std::ffi::{CStr, c_char, c_int};
use std::{io, mem, ptr};

use super::Options;
use super::abi::*;
use super::choice::Offer;

/// The newest interface whose structures are those of [`super::abi`]: 1.18.
const VERSION: u32 = 1 << 16 | 18;
pub const BASIC_MODES: c_int = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
pub const ALL_MODES: c_int = BASIC_MODES | FI_MR_LOCAL | FI_MR_ENDPOINT;

/// The few functions that libfabric exports. It is never unloaded.
#[derive(Clone, Copy)]
pub struct Library {
    version: unsafe extern "C" fn() -> u32,
    getinfo: unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const Info, *mut *mut Info) -> c_int,
    dupinfo: unsafe extern "C" fn(*const Info) -> *mut Info,
    freeinfo: unsafe extern "C" fn(*mut Info),
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pub fabric: unsafe extern "C" fn(*mut FabricAttr, *mut *mut Fabric, Opaque) -> c_int,
}

/// # Safety
/// `text` is null or a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: passed on to the caller.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

/// # Safety
/// `library` is from `dlopen`, and `F` is the type of the function.
unsafe fn function<F>(library: Opaque, name: &CStr, version: &CStr) -> io::Result<F> {
    // SAFETY: passed on to the caller.
    unsafe {
        let address = libc::dlvsym(library, name.as_ptr(), version.as_ptr());
        if address.is_null() {
            Err(io::Error::other(string(libc::dlerror())))
        } else {
            Ok(mem::transmute_copy(&address))
        }
    }
}

/// Some providers' libraries take over signals as they load, which would change how the program ends.
fn keeping_signals<T>(work: impl FnOnce() -> T) -> T {
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT];
    // SAFETY: zeros are a valid action, which the call overwrites.
    let actions = signals.map(|signal| unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    });
    let outcome = work();
    for (signal, action) in signals.into_iter().zip(actions) {
        // SAFETY: the action was in force a moment ago.
        unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
    }
    outcome
}

impl Library {
    pub fn load() -> io::Result<Self> {
        // SAFETY: the fields have the types of these versions of the functions.
        unsafe {
            let library = keeping_signals(|| libc::dlopen(c"libfabric.so.1".as_ptr(), libc::RTLD_NOW));
            if library.is_null() {
                return Err(io::Error::other(string(libc::dlerror())));
            }
            Ok(Self {
                version: function(library, c"fi_version", c"FABRIC_1.0")?,
                getinfo: function(library, c"fi_getinfo", c"FABRIC_1.3")?,
                dupinfo: function(library, c"fi_dupinfo", c"FABRIC_1.3")?,
                freeinfo: function(library, c"fi_freeinfo", c"FABRIC_1.3")?,
                strerror: function(library, c"fi_strerror", c"FABRIC_1.0")?,
                fabric: function(library, c"fi_fabric", c"FABRIC_1.1")?,
            })
        }
    }

    /// Turns the negative result of `call` into an error.
    pub fn check(&self, call: &str, result: c_int) -> io::Result<()> {
        if result >= 0 {
            return Ok(());
        }
        let kind = if result == -FI_EAGAIN { io::ErrorKind::WouldBlock } else { io::ErrorKind::Other };
        // SAFETY: it gives a static string for any number.
        Err(io::Error::new(kind, format!("{call}: {}", unsafe { string((self.strerror)(-result)) })))
    }

    /// The providers that have reliable, ordered messages and RMA, once for each of their domains.
    pub fn providers(self, options: &Options) -> io::Result<Vec<Provider>> {
        // SAFETY: the library makes every description whole, and each is freed once.
        unsafe {
            let (hints, mut list) = ((self.dupinfo)(ptr::null()), ptr::null_mut());
            let wish = hints.as_mut().ok_or(io::ErrorKind::OutOfMemory)?;
            wish.caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
            wish.mode = FI_CONTEXT | FI_CONTEXT2;
            // `opx` reports the end of a read only if it is told so.
            ((*wish.tx_attr).op_flags, (*wish.rx_attr).op_flags) = (FI_COMPLETION, FI_COMPLETION);
            ((*wish.tx_attr).msg_order, (*wish.rx_attr).msg_order) = (FI_ORDER_SAS, FI_ORDER_SAS);
            (*wish.ep_attr).r#type = FI_EP_RDM;
            let domain = &mut *wish.domain_attr;
            (domain.threading, domain.resource_mgmt) = (FI_THREAD_DOMAIN, FI_RM_ENABLED);
            // This old name for three of the modes is the one way to make a provider use them without need.
            domain.mr_mode = if options.is_strict { FI_MR_BASIC } else { ALL_MODES };
            let version = (self.version)().min(VERSION);
            let result = keeping_signals(|| (self.getinfo)(version, ptr::null(), ptr::null(), 0, hints, &mut list));
            (self.freeinfo)(hints);
            self.check("libfabric has no provider with reliable messages and RMA (see FI_PROVIDER)", result)?;
            let offers = std::iter::successors(list.as_ref(), |info| info.next.as_ref());
            let copies = offers.map(|info| (self.dupinfo)(info)).filter(|info| !info.is_null());
            let providers = Vec::from_iter(copies.map(|info| {
                let (stack, domain) = (string((*(*info).fabric_attr).prov_name), string((*(*info).domain_attr).name));
                Provider { library: self, offer: Offer { stack, domain }, info }
            }));
            (self.freeinfo)(list);
            Ok(providers)
        }
    }
}

pub struct Provider {
    pub library: Library,
    pub offer: Offer,
    pub info: *mut Info,
}

impl Drop for Provider {
    fn drop(&mut self) {
        // SAFETY: it is this value's own copy.
        unsafe { (self.library.freeinfo)(self.info) };
    }
}
