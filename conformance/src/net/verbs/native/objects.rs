//! Owned verbs objects. Each keeps alive what it was made from, so any order of drops is sound.

use std::ffi::{CStr, c_int};
use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Instant;

use ibverbs_sys as sys;
use ibverbs_sys::ibv_access_flags as Flags;

use super::cm::Id;
use super::{created, errno, ffi, readable, status};

/// A protection domain, on the device that an id is bound to.
pub struct Domain(NonNull<sys::ibv_pd>);

/// Registered memory. The adapter may be using it, so it is only ever copied in and out.
pub struct Region {
    raw: NonNull<sys::ibv_mr>,
    memory: Vec<u8>,
    pub access: Flags,
    _domain: Arc<Domain>,
}

/// A memory window of type 2: a key that a Send can invalidate.
pub struct Window {
    raw: NonNull<sys::ibv_mw>,
    _domain: Arc<Domain>,
}

/// A completion queue, and the channel that announces its entries.
pub struct Completions {
    raw: NonNull<sys::ibv_cq>,
    announcer: Announcer,
}

struct Announcer(NonNull<sys::ibv_comp_channel>);

/// A reliable queue pair. Whoever posts a region must keep it until the work completes.
pub struct QueuePair {
    pub id: Id,
    pub sends: Completions,
    pub receives: Completions,
    pub domain: Arc<Domain>,
}

/// What a send queue entry does.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Send { invalidate: Option<u32> },
    Read { address: u64, key: u32 },
    Write { address: u64, key: u32 },
    Bind { window: &'a Window, access: Flags },
}

// SAFETY: libibverbs is thread-safe, and a region's memory is written only through `&mut`.
unsafe impl Send for Domain {}
unsafe impl Sync for Domain {}
unsafe impl Send for Region {}
unsafe impl Send for Window {}
unsafe impl Send for Completions {}

/// Calls one of the verbs that C defines inline, through the table of the object's device.
macro_rules! verb {
    ($name:ident, $object:expr $(, $argument:expr)*) => {
        (*(*$object).context).ops.$name.ok_or(io::ErrorKind::Unsupported).map(
            |verb| verb($object $(, $argument)*),
        )
    };
}

impl Drop for Domain {
    fn drop(&mut self) {
        // SAFETY: all that was made in the domain held it, and is gone.
        unsafe { sys::ibv_dealloc_pd(self.0.as_ptr()) };
    }
}

impl Region {
    /// The adapter may always write to it for us. `access` adds to that.
    pub fn new(domain: &Arc<Domain>, mut memory: Vec<u8>, access: Flags) -> io::Result<Self> {
        let all = (access | Flags::IBV_ACCESS_LOCAL_WRITE).0 as c_int;
        let (start, length) = (memory.as_mut_ptr().cast(), memory.len());
        // SAFETY: the vector's buffer stays where it is until the region is deregistered.
        let raw = unsafe { sys::ibv_reg_mr(domain.0.as_ptr(), start, length, all) };
        let raw = created(raw).map_err(|error| {
            let hint = "`ulimit -l` may be too low";
            io::Error::new(
                io::ErrorKind::OutOfMemory,
                format!("cannot register {length} bytes: {error}; {hint}"),
            )
        })?;
        Ok(Self { raw, memory, access, _domain: domain.clone() })
    }

    pub fn capacity(&self) -> usize {
        self.memory.len()
    }

    pub fn address(&self) -> u64 {
        self.memory.as_ptr() as u64
    }

    pub fn remote_key(&self) -> u32 {
        // SAFETY: the region is live.
        unsafe { self.raw.as_ref().rkey }
    }

    pub fn copy_in(&mut self, data: &[u8]) {
        self.memory[..data.len()].copy_from_slice(data);
    }

    pub fn copy_out(&self, offset: usize, length: usize) -> Vec<u8> {
        assert!(offset + length <= self.capacity());
        let mut copy = vec![0; length];
        // SAFETY: the range is inside the memory. No reference is made, as other parts may be in use.
        unsafe { self.memory.as_ptr().add(offset).copy_to(copy.as_mut_ptr(), length) };
        copy
    }

    fn part(&self, offset: usize, length: usize) -> sys::ibv_sge {
        // SAFETY: the region is live. The adapter refuses a part that lies outside it.
        let lkey = unsafe { self.raw.as_ref().lkey };
        sys::ibv_sge { addr: self.address() + offset as u64, length: length as u32, lkey }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the region is live.
        if unsafe { sys::ibv_dereg_mr(self.raw.as_ptr()) } != 0 {
            // The adapter can still reach the memory, so it must never be used again.
            std::mem::take(&mut self.memory).leak();
        }
    }
}

impl Window {
    pub fn new(domain: &Arc<Domain>) -> io::Result<Self> {
        // SAFETY: the domain is live.
        let raw = unsafe { verb!(alloc_mw, domain.0.as_ptr(), sys::IBV_MW_TYPE_2) };
        let raw = raw.ok().and_then(NonNull::new).ok_or_else(|| {
            io::Error::new(io::ErrorKind::Unsupported, "this RDMA device has no memory windows")
        })?;
        Ok(Self { raw, _domain: domain.clone() })
    }

    /// The key that it has once bound.
    pub fn key(&self) -> u32 {
        // SAFETY: the window is live.
        unsafe { self.raw.as_ref().rkey ^ 1 }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: the window is live.
        let _ = unsafe { verb!(dealloc_mw, self.raw.as_ptr()) };
    }
}

impl Completions {
    fn new(device: *mut sys::ibv_context, depth: u32) -> io::Result<Self> {
        // SAFETY: librdmacm keeps the device open, and the announcer outlives the queue.
        unsafe {
            let announcer = Announcer(created(sys::ibv_create_comp_channel(device))?);
            let channel = announcer.0.as_ptr();
            let raw = sys::ibv_create_cq(device, depth as c_int, ptr::null_mut(), channel, 0);
            Ok(Self { raw: created(raw)?, announcer })
        }
    }

    pub fn poll(&self) -> io::Result<Option<sys::ibv_wc>> {
        let mut entry = sys::ibv_wc::default();
        // SAFETY: the queue is live, and there is room for the one entry asked for.
        match unsafe { verb!(poll_cq, self.raw.as_ptr(), 1, &mut entry) }? {
            0 => Ok(None),
            1 => Ok(Some(entry)),
            _ => Err(io::Error::other("the completion queue failed")),
        }
    }

    /// Readable once an entry has followed a `wait` that found none.
    pub fn fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor is open until the announcer is dropped.
        unsafe { BorrowedFd::borrow_raw(self.announcer.0.as_ref().fd) }
    }

    pub fn wait(&self, deadline: Instant) -> io::Result<Option<sys::ibv_wc>> {
        loop {
            // SAFETY: the queue is live.
            errno(unsafe { verb!(req_notify_cq, self.raw.as_ptr(), 0) }?)?;
            if let Some(entry) = self.poll()? {
                return Ok(Some(entry));
            }
            if !readable(self.fd(), deadline)? {
                return Ok(None);
            }
            let (mut queue, mut context) = (ptr::null_mut(), ptr::null_mut());
            // SAFETY: an event is waiting, and it can only be this queue's.
            unsafe {
                status(sys::ibv_get_cq_event(self.announcer.0.as_ptr(), &mut queue, &mut context))?;
                sys::ibv_ack_cq_events(queue, 1);
            }
        }
    }
}

impl Drop for Completions {
    fn drop(&mut self) {
        // SAFETY: every event was acknowledged, and the queue pair that owns this is destroyed.
        unsafe { sys::ibv_destroy_cq(self.raw.as_ptr()) };
    }
}

impl Drop for Announcer {
    fn drop(&mut self) {
        // SAFETY: its only queue is gone, being dropped before this field.
        unsafe { sys::ibv_destroy_comp_channel(self.0.as_ptr()) };
    }
}

impl QueuePair {
    pub fn new(id: Id, send_depth: u32, receive_depth: u32) -> io::Result<Self> {
        // SAFETY: the id is live.
        let device = unsafe { (*id.raw()).verbs };
        assert!(!device.is_null(), "a resolved or requested id is bound to a device");
        // SAFETY: librdmacm keeps the device open.
        let domain = Arc::new(Domain(created(unsafe { sys::ibv_alloc_pd(device) })?));
        let sends = Completions::new(device, send_depth)?;
        let receives = Completions::new(device, receive_depth)?;
        let mut attributes = sys::ibv_qp_init_attr {
            send_cq: sends.raw.as_ptr(),
            recv_cq: receives.raw.as_ptr(),
            cap: sys::ibv_qp_cap {
                max_send_wr: send_depth,
                max_recv_wr: receive_depth,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: 0,
            },
            qp_type: sys::ibv_qp_type::IBV_QPT_RC,
            sq_sig_all: 1,
            ..Default::default()
        };
        // SAFETY: all that is named is live, and is kept beside the queue pair.
        status(unsafe { ffi::rdma_create_qp(id.raw(), domain.0.as_ptr(), &mut attributes) })?;
        Ok(Self { id, sends, receives, domain })
    }

    /// The completion carries `offset` as its id.
    pub fn post_receive(&self, region: &Region, offset: usize, length: usize) -> io::Result<()> {
        let mut part = region.part(offset, length);
        let (wr_id, next) = (offset as u64, ptr::null_mut());
        let mut request = sys::ibv_recv_wr { wr_id, next, sg_list: &mut part, num_sge: 1 };
        // SAFETY: the call copies the request. Work on a region that is gone fails in the adapter.
        errno(unsafe { verb!(post_recv, (*self.id.raw()).qp, &mut request, &mut ptr::null_mut()) }?)
    }

    /// Posts work on the first `length` bytes of `region`. Completions come in the order of posting.
    pub fn post(&self, work: Work, region: &Region, length: usize) -> io::Result<()> {
        use sys::ibv_wr_opcode::*;

        let mut part = region.part(0, length);
        let num_sge = c_int::from(length > 0);
        let mut request = sys::ibv_send_wr { sg_list: &mut part, num_sge, ..Default::default() };
        request.opcode = match work {
            Work::Send { invalidate: None } => IBV_WR_SEND,
            Work::Send { invalidate: Some(_) } => IBV_WR_SEND_WITH_INV,
            Work::Read { .. } => IBV_WR_RDMA_READ,
            Work::Write { .. } => IBV_WR_RDMA_WRITE,
            Work::Bind { .. } => IBV_WR_BIND_MW,
        };
        match work {
            Work::Send { invalidate } => {
                request.__bindgen_anon_1.invalidate_rkey = invalidate.unwrap_or(0);
                // Soft-iWARP's library looks for the key here. No other reads this field of a Send.
                request.wr.rdma.rkey = invalidate.unwrap_or(0);
            }
            Work::Read { address, key } | Work::Write { address, key } => {
                request.wr.rdma.remote_addr = address;
                request.wr.rdma.rkey = key;
            }
            Work::Bind { window, access } => {
                request.num_sge = 0;
                request.__bindgen_anon_2.bind_mw.mw = window.raw.as_ptr();
                request.__bindgen_anon_2.bind_mw.rkey = window.key();
                request.__bindgen_anon_2.bind_mw.bind_info = sys::ibv_mw_bind_info {
                    mr: region.raw.as_ptr(),
                    addr: region.address(),
                    length: length as u64,
                    mw_access_flags: access.0,
                };
            }
        }
        // SAFETY: as in `post_receive`.
        errno(unsafe { verb!(post_send, (*self.id.raw()).qp, &mut request, &mut ptr::null_mut()) }?)
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        // SAFETY: the id is live and has a queue pair.
        unsafe { ffi::rdma_destroy_qp(self.id.raw()) };
    }
}

/// The library's words for why a work request failed.
pub fn failure(entry: &sys::ibv_wc) -> Option<String> {
    let (code, _vendor) = entry.error()?;
    // SAFETY: the call gives a static string for any code.
    Some(unsafe { CStr::from_ptr(sys::ibv_wc_status_str(code)) }.to_string_lossy().into_owned())
}
