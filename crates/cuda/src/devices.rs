//! The devices of this host, for the launcher and for tools.

use std::ffi::CStr;

use libloading::os::unix::Library;

use crate::driver::{CUDA_ERROR_NO_DEVICE, Driver, Result};
use crate::loader::{SONAME, is_installed};

pub struct Device {
    /// As sysfs spells it.
    pub pci_address: String,
    pub name: String,
}

/// Those that `CUDA_VISIBLE_DEVICES` shows, in its order. This loads and starts the driver, if there is one.
pub fn devices() -> Result<Vec<Device>> {
    if !is_installed() {
        return Ok(Vec::new());
    }
    // SAFETY: the driver is made to be loaded, and each call is given room for what it writes.
    unsafe {
        let (driver, mut count) = (Box::leak(Box::new(Driver::new(Library::new(SONAME)?)?)), 0);
        match driver.cuInit(0) {
            Err(error) if error.code == CUDA_ERROR_NO_DEVICE => {}
            started => started.and_then(|()| driver.cuDeviceGetCount(&mut count))?,
        }
        let describe = |ordinal| {
            let (mut device, mut address, mut name) = (0, [0; 257], [0; 257]);
            driver.cuDeviceGet(&mut device, ordinal)?;
            driver.cuDeviceGetPCIBusId(address.as_mut_ptr(), 256, device)?;
            driver.cuDeviceGetName(name.as_mut_ptr(), 256, device)?;
            let [address, name] =
                [address, name].map(|text| CStr::from_ptr(text.as_ptr()).to_string_lossy().into_owned());
            Ok(Device { pci_address: address.to_lowercase(), name })
        };
        (0..count).map(describe).collect()
    }
}
