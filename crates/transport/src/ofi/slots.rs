//! The memory through which frames pass, in a few regions that are each registered once.

use std::alloc::{self, Layout};
use std::io;

use super::abi::{FI_READ, FI_RECV, FI_SEND, FI_WRITE};
use super::endpoint::{Endpoint, Local, Region};

const SLOTS_PER_REGION: usize = 64;
/// The largest page. A forked child loses whole registered pages, so none may be shared with the heap.
const ALIGNMENT: usize = 64 << 10;

pub struct Slots {
    /// The size of each, a multiple of 1 KiB.
    pub bytes: usize,
    regions: Vec<(*mut u8, Option<Region>)>,
    free: Vec<usize>,
}

impl Slots {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, regions: Vec::new(), free: Vec::new() }
    }

    fn layout(&self) -> Layout {
        Layout::from_size_align(SLOTS_PER_REGION * self.bytes, ALIGNMENT).expect("a region is small")
    }

    /// The one that was freed last, which is likeliest to be in the cache.
    pub fn take(&mut self, endpoint: &Endpoint) -> io::Result<usize> {
        if self.free.is_empty() {
            // SAFETY: the size is not 0.
            let start = Some(unsafe { alloc::alloc(self.layout()) }).filter(|start| !start.is_null());
            let (start, first) = (start.ok_or(io::ErrorKind::OutOfMemory)?, self.regions.len() * SLOTS_PER_REGION);
            // SAFETY: a region is closed before its memory is freed.
            match unsafe {
                endpoint.register_local(start, self.layout().size(), FI_SEND | FI_RECV | FI_READ | FI_WRITE)
            } {
                Ok(region) => self.regions.push((start, region)),
                Err(cause) => {
                    // SAFETY: it has just been allocated so.
                    unsafe { alloc::dealloc(start, self.layout()) };
                    return Err(io::Error::other(format!("{cause} (see `ulimit -l`)")));
                }
            }
            self.free.extend((first..first + SLOTS_PER_REGION).rev());
        }
        Ok(self.free.pop().expect("some have just been added"))
    }

    pub fn give_back(&mut self, slot: usize) {
        self.free.push(slot);
    }

    /// The first `len` bytes of a slot.
    pub fn local(&self, slot: usize, len: usize) -> Local<'_> {
        assert!(len <= self.bytes);
        let (start, region) = &self.regions[slot / SLOTS_PER_REGION];
        Local { at: start.wrapping_add(slot % SLOTS_PER_REGION * self.bytes), len, region: region.as_ref() }
    }

    /// Closes the regions, as must be done before their endpoint is.
    pub fn deregister(&mut self) {
        self.regions.iter_mut().for_each(|(_, region)| *region = None);
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.deregister();
        // SAFETY: each was allocated so, and the endpoint that used them has been stopped.
        self.regions.iter().for_each(|&(start, _)| unsafe { alloc::dealloc(start, self.layout()) });
    }
}
