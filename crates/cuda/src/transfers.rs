//! The process's copies: each context's staging, and what happens when one fails.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::driver::{Driver, Error, Result};
use crate::loader::driver;
use crate::staging::{Run, Staging};

static TRANSFERS: Mutex<Transfers> =
    Mutex::new(Transfers { stagings: Vec::new(), primaries: Vec::new(), active: None });
static FAILURE: OnceLock<Error> = OnceLock::new();
static ON_FAILED_READ: OnceLock<fn(&Error) -> !> = OnceLock::new();

struct Transfers {
    stagings: Vec<Staging>,
    /// Each device's primary context, by ordinal, once it has been retained.
    primaries: Vec<(i32, usize)>,
    /// Only one staging is unsettled at a time, so that none holds bytes which another has overwritten.
    active: Option<usize>,
}

fn lock() -> (MutexGuard<'static, Transfers>, &'static Driver) {
    let driver = driver().and_then(|driver| driver.as_ref().ok()).expect("the driver has told of device memory");
    (TRANSFERS.lock().unwrap_or_else(PoisonError::into_inner), driver)
}

impl Transfers {
    /// The staging for `address`, which is made on first use. Memory of the host that a datatype mixes in can use any.
    fn find(&mut self, driver: &'static Driver, address: usize) -> Result<usize> {
        let attributes = driver.attributes(address)?;
        let mut context = attributes.context;
        if attributes.kind == crate::Kind::Host {
            return Ok(self.active.unwrap_or(0));
        } else if let Some(&(_, primary)) =
            self.primaries.iter().find(|it| context.is_null() && it.0 == attributes.ordinal)
        {
            context = primary as _;
        } else if context.is_null() {
            let mut device = 0;
            // SAFETY: the pointers are to locals.
            unsafe {
                driver
                    .cuDeviceGet(&mut device, attributes.ordinal)
                    .and_then(|()| driver.cuDevicePrimaryCtxRetain(&mut context, device))
            }?;
            self.primaries.push((attributes.ordinal, context as usize));
        }
        let known = self.stagings.iter().position(|staging| staging.context == context);
        if let Some(index) = known
            && !self.stagings[index].is_lost()?
        {
            return Ok(index);
        }
        self.settle(driver);
        let made = driver.within(context, || Staging::new(driver, context))?;
        // Contexts that have been destroyed go here too, so that there are never more than the program has.
        self.stagings.retain(|staging| !staging.is_lost().unwrap_or(false));
        self.stagings.push(made);
        Ok(self.stagings.len() - 1)
    }

    fn copy(
        &mut self,
        driver: &'static Driver,
        address: usize,
        work: impl FnOnce(&mut Staging) -> Result<()>,
    ) -> Result<()> {
        let index = if self.stagings.len() == 1 { 0 } else { self.find(driver, address)? };
        if self.active != Some(index) {
            self.settle(driver);
            self.active = Some(index);
        }
        let staging = &mut self.stagings[index];
        driver.within(staging.context, || work(staging))
    }

    fn settle(&mut self, driver: &Driver) {
        if let Some(staging) = self.active.take().map(|index| &mut self.stagings[index]) {
            note(driver.within(staging.context, || staging.settle()));
        }
    }
}

fn note(written: Result<()>) {
    if let Err(error) = written {
        FAILURE.get_or_init(|| error);
    }
}

/// Why some write has been lost, if one has. No more are made after that.
pub fn failure() -> Option<&'static Error> {
    FAILURE.get()
}

/// Says how to end the process when a read fails. Its caller would otherwise pass wrong bytes on.
pub fn on_failed_read(end: fn(&Error) -> !) {
    ON_FAILED_READ.get_or_init(|| end);
}

/// Makes all that is needed to copy the device memory at `address`, so that most failures show before any copy.
pub fn prepare(address: usize) -> Result<()> {
    let (mut transfers, driver) = lock();
    failure().cloned().map_or(Ok(()), Err)?;
    let index = transfers.find(driver, address)?;
    let staging = &transfers.stagings[index];
    driver.within(staging.context, || staging.check())
}

/// Fills `len` bytes at `out` from the start of `runs`, which may have more.
///
/// # Safety
/// The runs must have been [prepared](prepare), and nothing else may write or free them until they are [settled](settle).
pub unsafe fn read(runs: impl Iterator<Item = Run>, out: *mut u8, len: usize) {
    let (mut runs, mut left) = (runs.peekable(), len);
    let Some(&first) = runs.peek().filter(|_| len > 0) else { return };
    let wanted = runs.map_while(|[address, len]| {
        let len = len.min(left);
        left -= len;
        (len > 0).then_some([address, len])
    });
    let (mut transfers, driver) = lock();
    // SAFETY: passed on to the caller.
    let copied = transfers.copy(driver, first[0], |staging| unsafe {
        if first[1] >= len { staging.read(first, out, len) } else { staging.gather(wanted, out) }
    });
    drop(transfers);
    if let Some(error) = failure().or(copied.as_ref().err()) {
        ON_FAILED_READ.get().expect("whoever prepares memory has set it")(error);
    }
}

/// Has `runs` filled with as many bytes from `from`. The first of them may follow others of its buffer, if it `continues`.
///
/// # Safety
/// As for [`read`], and nothing else may read them either.
pub unsafe fn write(runs: impl Iterator<Item = Run>, mut from: *const u8, mut continues: bool) {
    let mut runs = runs.peekable();
    let Some(&first) = runs.peek().filter(|_| failure().is_none()) else { return };
    let (mut transfers, driver) = lock();
    note(transfers.copy(driver, first[0], |staging| {
        runs.try_for_each(|run| {
            // SAFETY: passed on to the caller.
            unsafe { staging.write(run, from, std::mem::take(&mut continues)) }
                .map(|()| from = from.wrapping_add(run[1]))
        })
    }));
}

/// Completes all writes, so that every stream sees them, and forgets what has been read ahead. It must come before the program
/// gets its memory back.
pub fn settle() {
    if ON_FAILED_READ.get().is_some() {
        let (mut transfers, driver) = lock();
        transfers.settle(driver);
    }
}
