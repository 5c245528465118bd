//! The part of libfabric's binary interface that is used here, as of its symbol version `FABRIC_1.3`.
//!
//! Nearly every call goes through a table of functions. A structure that only the library allocates stops at the last
//! field that is needed, and the entries that are never called are plain words.

use std::ffi::{c_char, c_int, c_void};

/// Declares structures and constants, and for the test, what the C headers must say of them.
macro_rules! abi {
    ($(struct $name:ident = $c:ident { $($field:ident: $type:ty),+ })+ const { $($constant:ident: $kind:ty = $value:expr;)+ }) => {
        $(#[repr(C)] pub struct $name { $(pub $field: $type),+ })+
        $(pub const $constant: $kind = $value;)+

        #[cfg(test)]
        fn facts() -> Vec<String> {
            let mut facts = vec![$(format!("{} == {}", stringify!($constant), $constant)),+];
            $($(
                let (field, offset) = (stringify!($field).trim_start_matches("r#"), std::mem::offset_of!($name, $field));
                facts.push(format!("offsetof(struct {}, {field}) == {offset}", stringify!($c)));
                facts.push(format!("sizeof ((struct {} *)0)->{field} == {}", stringify!($c), size_of::<$type>()));
            )+)+
            facts
        }
    };
}

pub type Opaque = *mut c_void;

abi! {
    struct QueueAttr = fi_tx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize, size: usize, iov_limit: usize
    }
    struct ReceiveAttr = fi_rx_attr { caps: u64, mode: u64, op_flags: u64, msg_order: u64 }
    struct EndpointAttr = fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize }
    struct DomainAttr = fi_domain_attr {
        domain: Opaque, name: *const c_char, threading: c_int, control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int, mr_key_size: usize
    }
    struct FabricAttr = fi_fabric_attr { fabric: Opaque, name: *const c_char, prov_name: *const c_char }
    struct Info = fi_info {
        next: *mut Info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize, dest_addrlen: usize,
        src_addr: Opaque, dest_addr: Opaque, handle: Opaque, tx_attr: *mut QueueAttr, rx_attr: *mut ReceiveAttr,
        ep_attr: *mut EndpointAttr, domain_attr: *mut DomainAttr, fabric_attr: *mut FabricAttr
    }

    struct Fid = fid { fclass: usize, context: Opaque, ops: &'static FidOps }
    struct FidOps = fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut Fid) -> c_int,
        bind: unsafe extern "C" fn(*mut Fid, *mut Fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut Fid, c_int, Opaque) -> c_int
    }

    struct Fabric = fid_fabric { fid: Fid, ops: &'static FabricOps }
    struct FabricOps = fi_ops_fabric {
        size: usize,
        domain: unsafe extern "C" fn(*mut Fabric, *mut Info, *mut *mut Domain, Opaque) -> c_int
    }

    struct Domain = fid_domain { fid: Fid, ops: &'static DomainOps, mr: &'static RegionOps }
    struct DomainOps = fi_ops_domain {
        size: usize,
        av_open: unsafe extern "C" fn(*mut Domain, *mut VectorAttr, *mut *mut Vector, Opaque) -> c_int,
        cq_open: unsafe extern "C" fn(*mut Domain, *mut CqAttr, *mut *mut Cq, Opaque) -> c_int,
        endpoint: unsafe extern "C" fn(*mut Domain, *mut Info, *mut *mut Endpoint, Opaque) -> c_int
    }

    struct Region = fid_mr { fid: Fid, mem_desc: Opaque, key: u64 }
    struct RegionOps = fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(*mut Domain, *const u8, usize, u64, u64, u64, u64, *mut *mut Region, Opaque) -> c_int
    }

    struct Vector = fid_av { fid: Fid, ops: &'static VectorOps }
    struct VectorAttr = fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: usize, map_addr: usize, flags: u64
    }
    struct VectorOps = fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut Vector, *const u8, usize, *mut u64, u64, Opaque) -> c_int
    }

    struct Cq = fid_cq { fid: Fid, ops: &'static CqOps }
    struct CqAttr = fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int, wait_cond: c_int, wait_set: usize
    }
    struct CqEntry = fi_cq_msg_entry { op_context: Opaque, flags: u64, len: usize }
    struct CqError = fi_cq_err_entry {
        op_context: Opaque, flags: u64, len: usize, buf: Opaque, data: u64, tag: u64, olen: usize, err: c_int,
        prov_errno: c_int, err_data: Opaque, err_data_size: usize
    }
    struct CqOps = fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut Cq, *mut CqEntry, usize) -> isize,
        readfrom: usize,
        readerr: unsafe extern "C" fn(*mut Cq, *mut CqError, u64) -> isize
    }

    struct Endpoint = fid_ep { fid: Fid, ops: usize, cm: &'static NameOps, msg: &'static MessageOps, rma: &'static RmaOps }
    struct NameOps = fi_ops_cm {
        size: usize, setname: usize,
        getname: unsafe extern "C" fn(*mut Endpoint, *mut u8, *mut usize) -> c_int
    }
    struct MessageOps = fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(*mut Endpoint, *mut u8, usize, Opaque, u64, Opaque) -> isize,
        recvv: usize, recvmsg: usize,
        send: unsafe extern "C" fn(*mut Endpoint, *const u8, usize, Opaque, u64, Opaque) -> isize,
        sendv: unsafe extern "C" fn(*mut Endpoint, *const libc::iovec, *mut Opaque, usize, u64, Opaque) -> isize,
        sendmsg: usize,
        inject: unsafe extern "C" fn(*mut Endpoint, *const u8, usize, u64) -> isize
    }
    struct RmaOps = fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(*mut Endpoint, *mut u8, usize, Opaque, u64, u64, u64, Opaque) -> isize,
        readv: usize, readmsg: usize, write: usize, writev: usize,
        writemsg: unsafe extern "C" fn(*mut Endpoint, *const RmaMessage, u64) -> isize
    }
    struct RmaRun = fi_rma_iov { addr: u64, len: usize, key: u64 }
    struct RmaMessage = fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *mut Opaque, iov_count: usize, addr: u64, rma_iov: *const RmaRun,
        rma_iov_count: usize, context: Opaque, data: u64
    }

    const {
        FI_MSG: u64 = 1 << 1;
        FI_RMA: u64 = 1 << 2;
        FI_READ: u64 = 1 << 8;
        FI_WRITE: u64 = 1 << 9;
        FI_RECV: u64 = 1 << 10;
        FI_SEND: u64 = 1 << 11;
        FI_REMOTE_READ: u64 = 1 << 12;
        FI_REMOTE_WRITE: u64 = 1 << 13;
        FI_COMPLETION: u64 = 1 << 24;
        FI_DELIVERY_COMPLETE: u64 = 1 << 28;
        FI_CONTEXT2: u64 = 1 << 52;
        FI_CONTEXT: u64 = 1 << 59;
        FI_ORDER_SAS: u64 = 1 << 8;
        FI_ADDR_UNSPEC: u64 = u64::MAX;
        FI_MR_BASIC: c_int = 1;
        FI_MR_LOCAL: c_int = 1 << 2;
        FI_MR_VIRT_ADDR: c_int = 1 << 4;
        FI_MR_ALLOCATED: c_int = 1 << 5;
        FI_MR_PROV_KEY: c_int = 1 << 6;
        FI_MR_ENDPOINT: c_int = 1 << 9;
        FI_AV_UNSPEC: c_int = 0;
        FI_AV_TABLE: c_int = 2;
        FI_EP_RDM: c_int = 3;
        FI_THREAD_DOMAIN: c_int = 3;
        FI_RM_ENABLED: c_int = 2;
        FI_CQ_FORMAT_MSG: c_int = 2;
        FI_ENABLE: c_int = 6;
        FI_EAGAIN: c_int = libc::EAGAIN;
        FI_ENOSYS: c_int = libc::ENOSYS;
        FI_EAVAIL: c_int = 259;
        FI_ENOKEY: c_int = 266;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    fn compiles(source: &str) -> bool {
        let mut cc = Command::new("cc").args(["-fsyntax-only", "-xc", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        cc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
        cc.wait().unwrap().success()
    }

    #[test]
    fn the_tables_agree_with_the_c_headers() {
        let mut source = ["cm", "rma", "errno"].map(|name| format!("#include <rdma/fi_{name}.h>\n")).concat();
        if !compiles(&source) {
            return xtask::skips::record("the_tables_agree_with_the_c_headers", "libfabric's headers").unwrap();
        }
        source.extend(super::facts().iter().map(|fact| {
            format!("_Static_assert({}, \"{fact}\");\n", fact.replace("== 18446744073709551615", "== UINT64_MAX"))
        }));
        assert!(compiles(&source));
    }
}
