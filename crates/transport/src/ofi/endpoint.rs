//! One reliable endpoint with its queue and its table of addresses, and the registration of memory.

use std::ffi::c_int;
use std::{io, mem, ptr};

use tutti_sys::cross::Direction;
use tutti_sys::machine::Machine;

use super::Options;
use super::abi::{self, *};
use super::choice::{self, Offer};
use super::library::{ALL_MODES, BASIC_MODES, Library, Provider};

const NONE: Opaque = ptr::null_mut();
const MAX_NAME: usize = 256;
const COMPLETIONS: usize = 16;
/// The end of each part of a long copy shows that the link is alive, and lets frames through.
const MAX_COPY: usize = 16 << 20;

/// An object of the library, which starts with a [`Fid`]. It is closed when dropped.
struct Object<T>(*mut T);

impl<T> Object<T> {
    fn open(library: &Library, call: &str, open: impl FnOnce(*mut *mut T) -> c_int) -> io::Result<Self> {
        let mut object = ptr::null_mut();
        library.check(call, open(&mut object)).map(|()| Self(object))
    }

    fn fid(&self) -> *mut Fid {
        self.0.cast()
    }

    fn bind<U>(&self, other: &Object<U>, flags: u64) -> c_int {
        // SAFETY: both are open.
        unsafe { ((*self.fid()).ops.bind)(self.fid(), other.fid(), flags) }
    }

    fn enable(&self) -> c_int {
        // SAFETY: it is open.
        unsafe { ((*self.fid()).ops.control)(self.fid(), FI_ENABLE, NONE) }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: it is open, and is not used again.
        unsafe { ((*self.fid()).ops.close)(self.fid()) };
    }
}

/// Registered memory. It must be dropped before its [`Endpoint`].
pub struct Region {
    object: Object<abi::Region>,
    /// What a peer calls its first byte.
    pub address: u64,
}

impl Region {
    pub fn key(&self) -> u64 {
        // SAFETY: it is open.
        unsafe { (*self.object.0).key }
    }

    fn descriptor(region: Option<&Self>) -> Opaque {
        // SAFETY: it is open.
        region.map_or(NONE, |region| unsafe { (*region.object.0).mem_desc })
    }
}

/// Local memory for an operation.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub at: *mut u8,
    pub len: usize,
    pub region: Option<&'a Region>,
}

/// The fields are closed in this order.
pub struct Endpoint {
    endpoint: Option<Object<abi::Endpoint>>,
    vector: Object<Vector>,
    queue: Object<Cq>,
    domain: Object<Domain>,
    _fabric: Object<Fabric>,
    pub provider: Provider,
    modes: c_int,
    /// The modes that the provider itself asks for.
    needed_modes: c_int,
    key_mask: u64,
    /// The most bytes in one read or write, and in a message that is injected.
    pub max_copy: usize,
    pub max_inject: usize,
    /// How many pieces of memory one message may be gathered from.
    pub max_pieces: usize,
}

impl Endpoint {
    /// Opens the best provider that can be opened. Why each better one could not is added to `passed_over`.
    pub fn open_best(options: &Options, peers: usize, passed_over: &mut Vec<String>) -> io::Result<Self> {
        let cards = options.machine.network_cards();
        if cards.iter().any(|card| card.name.starts_with("hfi1")) {
            // `psm2` aborts if a peer is too busy to connect within 5 s.
            // SAFETY: providers set variables as they start too, so no thread may be reading any.
            unsafe { libc::setenv(c"FI_PSM2_CONN_TIMEOUT".as_ptr(), c"3600".as_ptr(), 0) };
        }
        let providers = Library::load()?.providers(options)?;
        let offers = Vec::from_iter(providers.iter().map(|provider| provider.offer.clone()));
        let mut providers = Vec::from_iter(providers.into_iter().map(Some));
        for index in choice::order(&offers, options, &cards, &Machine::allowed(options.machine)) {
            let Offer { stack, domain } = &offers[index];
            match Self::open(providers[index].take().expect("each is tried once"), options, peers) {
                Ok(endpoint) => return Ok(endpoint),
                Err(cause) => passed_over.push(format!("{stack} on {domain}: {cause}")),
            }
        }
        Err(io::Error::other(match &passed_over[..] {
            [] if options.only_fast => "libfabric has no provider that is faster than TCP (see FI_PROVIDER)".into(),
            [] => "no provider of libfabric suits the job (see FI_PROVIDER and TUTTI_IFACE)".into(),
            causes => format!("libfabric cannot open {}", causes.join("; nor ")),
        }))
    }

    fn open(provider: Provider, options: &Options, peers: usize) -> io::Result<Self> {
        let (library, info) = (&provider.library, provider.info);
        // SAFETY: each call gets open objects, and attributes of which zeros ask for the defaults.
        unsafe {
            let attr = &*(*info).domain_attr;
            let needed_modes = attr.mr_mode | if attr.mr_mode & FI_MR_BASIC == 0 { 0 } else { BASIC_MODES };
            let fabric = Object::open(library, "fi_fabric", |out| (library.fabric)((*info).fabric_attr, out, NONE))?;
            let domain = Object::open(library, "fi_domain", |out| ((*fabric.0).ops.domain)(fabric.0, info, out, NONE))?;
            let ops = (*domain.0).ops;
            let mut queue_attr = CqAttr { format: FI_CQ_FORMAT_MSG, ..mem::zeroed() };
            let queue = Object::open(library, "fi_cq_open", |out| (ops.cq_open)(domain.0, &mut queue_attr, out, NONE))?;
            // Some releases of `opx` offer no type, and then insist on one.
            let kind = if attr.av_type == FI_AV_UNSPEC { FI_AV_TABLE } else { attr.av_type };
            let mut vector_attr = VectorAttr { r#type: kind, count: peers, ..mem::zeroed() };
            let vector =
                Object::open(library, "fi_av_open", |out| (ops.av_open)(domain.0, &mut vector_attr, out, NONE))?;
            let endpoint = Object::open(library, "fi_endpoint", |out| (ops.endpoint)(domain.0, info, out, NONE))?;
            library.check("fi_ep_bind", endpoint.bind(&vector, 0))?;
            library.check("fi_ep_bind", endpoint.bind(&queue, FI_SEND | FI_RECV))?;
            library.check("fi_enable", endpoint.enable())?;
            Ok(Self {
                modes: needed_modes | if options.is_strict { ALL_MODES } else { 0 },
                needed_modes,
                key_mask: u64::MAX >> (64 - 8 * attr.mr_key_size.clamp(1, 8)),
                max_copy: (*(*info).ep_attr).max_msg_size.min(MAX_COPY),
                max_inject: (*(*info).tx_attr).inject_size,
                max_pieces: (*(*info).tx_attr).iov_limit,
                endpoint: Some(endpoint),
                vector,
                queue,
                domain,
                _fabric: fabric,
                provider,
            })
        }
    }

    fn object(&self) -> &Object<abi::Endpoint> {
        self.endpoint.as_ref().expect("nothing is posted after the end")
    }

    /// Withdraws all that is posted, so that its memory can be freed.
    pub fn stop(&mut self) {
        self.endpoint = None;
    }

    fn check(&self, call: &str, result: isize) -> io::Result<()> {
        // This one is usual, and needs no message.
        if result == -FI_EAGAIN as isize {
            Err(io::ErrorKind::WouldBlock.into())
        } else {
            self.provider.library.check(call, result as c_int)
        }
    }

    pub fn name(&self) -> io::Result<Vec<u8>> {
        let (endpoint, mut name, mut len) = (self.object().0, [0; MAX_NAME], MAX_NAME);
        // SAFETY: it writes at most `len` bytes.
        self.check("fi_getname", unsafe { ((*endpoint).cm.getname)(endpoint, name.as_mut_ptr(), &mut len) } as isize)?;
        Ok(name[..len].to_vec())
    }

    /// The handle of the endpoint with this name.
    pub fn insert(&self, name: &[u8]) -> io::Result<u64> {
        let (mut padded, mut handle) = (name.to_vec(), FI_ADDR_UNSPEC);
        padded.resize(MAX_NAME + 1, 0);
        // SAFETY: no name is longer than the padded one.
        let count = unsafe { ((*self.vector.0).ops.insert)(self.vector.0, padded.as_ptr(), 1, &mut handle, 0, NONE) };
        self.check("fi_av_insert", if count == 0 { -libc::EINVAL } else { count } as isize).map(|()| handle)
    }

    /// # Safety
    /// The memory must stay valid until the region is dropped.
    pub unsafe fn register(&self, at: *const u8, len: usize, access: u64) -> io::Result<Region> {
        let (library, domain) = (&self.provider.library, self.domain.0);
        let (mut region, mut result) = (ptr::null_mut(), -FI_ENOKEY);
        // Our keys are random, so that a stranger cannot guess one. The provider says if one is in use.
        for _ in 0..16 {
            let key = if self.modes & FI_MR_PROV_KEY == 0 { tutti_sys::random()? & self.key_mask } else { 0 };
            // SAFETY: the caller vouches for the memory.
            result = unsafe { ((*domain).mr.reg)(domain, at, len, access, 0, key, 0, &mut region, NONE) };
            if result != -FI_ENOKEY {
                break;
            }
        }
        let object = library.check("fi_mr_reg", result).map(|()| Object(region))?;
        if self.modes & FI_MR_ENDPOINT != 0 {
            for (call, result) in [("fi_mr_bind", object.bind(self.object(), 0)), ("fi_mr_enable", object.enable())] {
                // A provider on which the mode is forced need not have the calls.
                if result != -FI_ENOSYS || self.needed_modes & FI_MR_ENDPOINT != 0 {
                    library.check(call, result)?;
                }
            }
        }
        Ok(Region { object, address: if self.modes & FI_MR_VIRT_ADDR == 0 { 0 } else { at as u64 } })
    }

    pub fn registers_local(&self) -> bool {
        self.modes & FI_MR_LOCAL != 0
    }

    /// Registers memory that only this process's own operations use, if the provider wants that.
    ///
    /// # Safety
    /// As for [`Self::register`].
    pub unsafe fn register_local(&self, at: *const u8, len: usize, access: u64) -> io::Result<Option<Region>> {
        // SAFETY: passed on to the caller.
        self.registers_local().then(|| unsafe { self.register(at, len, access) }).transpose()
    }

    /// # Safety
    /// The memory, and 64 bytes at `context`, belong to the provider until `context` completes.
    pub unsafe fn send(&self, from: Local, to: u64, context: Opaque) -> io::Result<()> {
        let (endpoint, descriptor) = (self.object().0, Region::descriptor(from.region));
        // SAFETY: passed on to the caller.
        self.check("fi_send", unsafe { ((*endpoint).msg.send)(endpoint, from.at, from.len, descriptor, to, context) })
    }

    /// Sends `head` and then `rest` as one message, where no memory need be registered.
    ///
    /// # Safety
    /// As for [`Self::send`].
    pub unsafe fn send_both(&self, head: Local, rest: &[u8], to: u64, context: Opaque) -> io::Result<()> {
        let pieces = [(head.at, head.len), (rest.as_ptr().cast_mut(), rest.len())];
        let (endpoint, pieces) =
            (self.object().0, pieces.map(|(at, iov_len)| libc::iovec { iov_base: at.cast(), iov_len }));
        // SAFETY: passed on to the caller. The provider keeps nothing of the two lists.
        self.check("fi_sendv", unsafe {
            ((*endpoint).msg.sendv)(endpoint, pieces.as_ptr(), [NONE; 2].as_mut_ptr(), pieces.len(), to, context)
        })
    }

    /// # Safety
    /// As for [`Self::send`].
    pub unsafe fn receive(&self, into: Local, context: Opaque) -> io::Result<()> {
        let (endpoint, descriptor) = (self.object().0, Region::descriptor(into.region));
        // SAFETY: passed on to the caller.
        self.check("fi_recv", unsafe {
            ((*endpoint).msg.recv)(endpoint, into.at, into.len, descriptor, FI_ADDR_UNSPEC, context)
        })
    }

    /// Sends a message of at most [`Self::max_inject`] bytes, which the provider copies. It has no completion.
    pub fn inject(&self, bytes: &[u8], to: u64) -> io::Result<()> {
        let endpoint = self.object().0;
        // SAFETY: it is through with the bytes when it returns.
        self.check("fi_inject", unsafe { ((*endpoint).msg.inject)(endpoint, bytes.as_ptr(), bytes.len(), to) })
    }

    /// Reads or writes the memory of `peer`. A write completes only when its bytes are there.
    ///
    /// # Safety
    /// As for [`Self::send`].
    pub unsafe fn copy(
        &self,
        direction: Direction,
        local: Local,
        peer: u64,
        [addr, key]: [u64; 2],
        context: Opaque,
    ) -> io::Result<()> {
        let (endpoint, mut descriptor, len) = (self.object().0, Region::descriptor(local.region), local.len);
        if direction == Direction::Read {
            // SAFETY: passed on to the caller.
            return self.check("fi_read", unsafe {
                ((*endpoint).rma.read)(endpoint, local.at, len, descriptor, peer, addr, key, context)
            });
        }
        let (msg_iov, rma_iov) = (&libc::iovec { iov_base: local.at.cast(), iov_len: len }, &RmaRun { addr, len, key });
        let message = RmaMessage {
            msg_iov,
            desc: &mut descriptor,
            iov_count: 1,
            addr: peer,
            rma_iov,
            rma_iov_count: 1,
            context,
            data: 0,
        };
        // SAFETY: passed on to the caller. The provider keeps nothing of the message itself.
        self.check("fi_writemsg", unsafe {
            ((*endpoint).rma.writemsg)(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
        })
    }

    /// Drives the provider, and adds some operations that have ended to `ended`: the context, and the length received.
    pub fn poll(&self, ended: &mut Vec<(Opaque, io::Result<usize>)>) -> io::Result<()> {
        let queue = self.queue.0;
        // SAFETY: zeros are valid entries. Newer libraries have a longer error entry, for which the second leaves room.
        unsafe {
            let mut entries: [CqEntry; COMPLETIONS] = mem::zeroed();
            match ((*queue).ops.read)(queue, entries.as_mut_ptr(), COMPLETIONS) {
                count @ 0.. => {
                    ended.extend(entries[..count as usize].iter().map(|entry| (entry.op_context, Ok(entry.len))))
                }
                result if result == -FI_EAGAIN as isize => {}
                result if result == -FI_EAVAIL as isize => {
                    let mut errors: [CqError; 2] = mem::zeroed();
                    if ((*queue).ops.readerr)(queue, errors.as_mut_ptr(), 0) > 0 {
                        let cause = self.provider.library.check("a transfer failed", -errors[0].err.abs().max(1));
                        ended.push((errors[0].op_context, cause.map(|()| 0)));
                    }
                }
                result => self.check("fi_cq_read", result)?,
            }
        }
        Ok(())
    }
}
