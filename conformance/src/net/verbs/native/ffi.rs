//! The part of librdmacm that we call. The ibverbs crates do not cover it.

use std::ffi::{c_int, c_void};
use std::mem::offset_of;

use ibverbs_sys::{ibv_context, ibv_pd, ibv_qp, ibv_qp_init_attr};

pub const PORT_SPACE_TCP: c_int = 0x0106;

pub const ADDRESS_RESOLVED: c_int = 0;
pub const ROUTE_RESOLVED: c_int = 2;
pub const CONNECT_REQUEST: c_int = 4;
pub const CONNECT_ERROR: c_int = 6;
pub const UNREACHABLE: c_int = 7;
pub const REJECTED: c_int = 8;
pub const ESTABLISHED: c_int = 9;
pub const DISCONNECTED: c_int = 10;
pub const DEVICE_REMOVAL: c_int = 11;

#[repr(C)]
pub struct EventChannel {
    pub fd: c_int,
}

/// The leading fields of `rdma_cm_id`. Only the library makes one.
#[repr(C)]
pub struct Id {
    pub verbs: *mut ibv_context,
    pub channel: *mut EventChannel,
    pub context: *mut c_void,
    pub qp: *mut ibv_qp,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Parameters {
    pub private_data: *const u8,
    pub private_data_len: u8,
    pub responder_resources: u8,
    pub initiator_depth: u8,
    pub flow_control: u8,
    pub retry_count: u8,
    pub rnr_retry_count: u8,
    pub srq: u8,
    pub qp_num: u32,
}

/// The leading fields of `rdma_cm_event`. Only the library makes one.
#[repr(C)]
pub struct Event {
    pub id: *mut Id,
    pub listen_id: *mut Id,
    pub kind: c_int,
    pub status: c_int,
    pub parameters: Parameters,
}

const _: () = {
    const POINTER: usize = size_of::<*const u8>();
    assert!(offset_of!(Id, qp) == 3 * POINTER);
    assert!(offset_of!(Parameters, qp_num) == POINTER + 8);
    assert!(offset_of!(Event, parameters) == 2 * POINTER + 8);
};

#[link(name = "rdmacm")]
unsafe extern "C" {
    pub safe fn rdma_create_event_channel() -> *mut EventChannel;
    pub fn rdma_destroy_event_channel(channel: *mut EventChannel);
    pub fn rdma_get_cm_event(channel: *mut EventChannel, event: *mut *mut Event) -> c_int;
    pub fn rdma_ack_cm_event(event: *mut Event) -> c_int;

    pub fn rdma_create_id(
        channel: *mut EventChannel,
        id: *mut *mut Id,
        context: *mut c_void,
        port_space: c_int,
    ) -> c_int;
    pub fn rdma_migrate_id(id: *mut Id, channel: *mut EventChannel) -> c_int;
    pub fn rdma_destroy_id(id: *mut Id) -> c_int;

    pub fn rdma_resolve_addr(
        id: *mut Id,
        from: *const c_void,
        to: *const c_void,
        milliseconds: c_int,
    ) -> c_int;
    pub fn rdma_resolve_route(id: *mut Id, milliseconds: c_int) -> c_int;
    pub fn rdma_connect(id: *mut Id, parameters: *const Parameters) -> c_int;
    pub fn rdma_disconnect(id: *mut Id) -> c_int;

    pub fn rdma_bind_addr(id: *mut Id, address: *const c_void) -> c_int;
    pub fn rdma_listen(id: *mut Id, backlog: c_int) -> c_int;
    pub fn rdma_get_src_port(id: *mut Id) -> u16;
    pub fn rdma_accept(id: *mut Id, parameters: *const Parameters) -> c_int;
    pub fn rdma_reject(id: *mut Id, private_data: *const u8, length: u8) -> c_int;

    pub fn rdma_create_qp(id: *mut Id, pd: *mut ibv_pd, attributes: *mut ibv_qp_init_attr)
    -> c_int;
    pub fn rdma_destroy_qp(id: *mut Id);
}
