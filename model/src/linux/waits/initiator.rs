//! The iSCSI, iSER and SRP initiators, and the SCSI layer above them.

use super::need::*;
use super::{Functions, Role, Site, event, flush, holds, idle, lock, role};

#[rustfmt::skip]
const RECOVERY: Functions = &[
    "iscsi_cleanup_conn_work_fn", "stop_conn_work_fn", "iscsi_conn_failure", "iscsi_if_stop_conn", "iscsi_conn_stop",
    "iscsi_sw_tcp_conn_stop", "iscsi_iser_conn_stop", "iscsi_start_session_recovery", "iscsi_if_ep_disconnect",
    "session_recovery_timedout", "__iscsi_block_session", "__iscsi_unblock_session",
];
const TASK_MANAGEMENT: Functions = &[
    "iscsi_exec_task_mgmt_fn",
    "iscsi_eh_abort",
    "iscsi_eh_device_reset",
    "iscsi_eh_target_reset",
];
const ERROR_HANDLER: Functions = &["scsi_error_handler", "scmd_eh_abort_handler", "scsi_eh_*"];
#[rustfmt::skip]
const OTHER_ADAPTERS: Functions = &[
    "ata_*", "sas_*", "megasas_*", "mpt*", "scsih_*", "hpsa_*", "aac_*", "usb_*", "uas_*", "command_abort", "fc_*",
    "qla2*", "lpfc_*", "storvsc_*", "virtscsi_*",
];

#[rustfmt::skip]
pub(crate) const RELOGIN_OF_HANDLER: Site = event(&RELOGIN, &["iscsi_eh_session_reset", "iscsi_eh_recover_target", "iscsi_block_scsi_eh"]);
#[rustfmt::skip]
pub(crate) const PORT_MUTEX: Site = lock(&RPORT_LOCK, &[
    "srp_reconnect_rport", "srp_start_tl_fail_timers", "srp_stop_rport_timers", "srp_send_tsk_mgmt",
    "srp_queuecommand", "rport_fast_io_fail_timedout", "rport_dev_loss_timedout",
]);
#[rustfmt::skip]
pub(crate) const CACHE_FLUSH: Site = event(&IO, &["sd_sync_cache", "blk_execute_rq"]).under(&["sd_sync_cache"]).or_deeper()
    .meaning("its SYNCHRONIZE CACHE command to complete");

#[rustfmt::skip]
pub(super) static SITES: &[Site] = &[
    // iSCSI and iSER.
    RELOGIN_OF_HANDLER,
    event(&TMF_RESPONSE, &["iscsi_exec_task_mgmt_fn", "srp_send_tsk_mgmt"]),
    lock(&ERROR_HANDLING_LOCK, &[
        "iscsi_eh_*", "iscsi_exec_task_mgmt_fn", "iscsi_conn_stop", "iscsi_start_session_recovery", "iscsi_conn_unbind",
        "iscsi_conn_teardown",
    ]),
    event(&TMF_RESPONSE, TASK_MANAGEMENT),
    lock(&NETLINK_LOCK, &["iscsi_if_rx", "stop_conn_work_fn", "iscsi_conn_failure", "iscsi_unregister_transport"]),
    flush(&SOCKET_WORK, &["iscsi_suspend_tx", "iscsi_suspend_rx"]),
    event(&SESSIONS_REMOVED, &["iscsi_host_remove"]),
    event(&ISER_STOP, &["iser_release_work"]),
    event(&COMPLETIONS, &["iser_conn_terminate", "srp_destroy_qp"]),
    event(&CONNECT, &[
        "iser_connect", "iscsi_iser_ep_poll", "srp_connect_ch", "srp_connect_target", "srp_disconnect_target",
        "srp_lookup_path", "srp_ib_lookup_path", "srp_rdma_lookup_path", "srp_new_rdma_cm_id",
    ]),

    // SRP.
    PORT_MUTEX,
    flush(&SRP_REMOVAL, &["srp_remove_one", "srp_cleanup_module"]),

    // The SCSI layer.
    CACHE_FLUSH,
    event(&IO, &["blk_execute_rq", "scsi_execute*", "__scsi_execute"]).meaning("a command that it sent to complete"),
    event(&IO, &["scsi_block_when_processing_errors"]).meaning("the SCSI host's error handling to end"),
    event(&IO, &["scsi_send_eh_cmnd"]).meaning("the error handler's own command to complete"),
    lock(&SCAN_LOCK, &[
        "scsi_remove_device", "scsi_remove_target", "__scsi_remove_target", "scsi_remove_host", "scsi_scan_target",
        "scsi_scan_host_selected", "__scsi_add_device", "sdev_store_delete",
    ]),
    event(&HOST, &["scsi_remove_host"]),
    idle("a command to fail", &["scsi_error_handler"]),
];

#[rustfmt::skip]
pub(super) static ROLES: &[Role] = &[
    role("Handling SCSI errors", &[&DISK], ERROR_HANDLER),
    holds(&[&IO], ERROR_HANDLER).unless(OTHER_ADAPTERS),
    role("Handling SCSI errors", &[&IO], &["iscsi_eh_*", "srp_abort", "srp_reset_*"]),
    holds(&[&ERROR_HANDLING_LOCK], TASK_MANAGEMENT),
    role("Recovering a session", &[&IO, &RELOGIN, &ISER_STOP], RECOVERY),
    holds(&[&ERROR_HANDLING_LOCK], &["iscsi_conn_unbind", "iscsi_conn_teardown"]),
    holds(&[&IO, &RELOGIN, &ISER_STOP], &["iser_cma_handler"]),
    holds(&[&NETLINK_LOCK], &["stop_conn_work_fn"]),
    role("Serving a request of iscsid", &[&NETLINK_LOCK, &RELOGIN, &SESSIONS_REMOVED], &["iscsi_if_rx", "iscsi_if_recv_msg"]),
    role("Serving a connection", &[&IO, &SOCKET_WORK, &TMF_RESPONSE], &["iscsi_xmitworker", "iscsi_sw_tcp_recv_data_work"]),
    holds(&[&DEVICE], &["iser_release_work", "iser_conn_release", "iser_conn_terminate"]),

    role("Reconnecting", &[&IO, &RPORT_LOCK], &["srp_reconnect_rport", "srp_reconnect_work", "srp_rport_reconnect"]),
    holds(&[&IO, &RPORT_LOCK], &["rport_fast_io_fail_timedout", "rport_dev_loss_timedout", "srp_start_tl_fail_timers"]),
    role("Removing an SRP host", &[&SRP_REMOVAL, &DEVICE], &["srp_remove_work", "srp_remove_target"]),

    role("Shutting down", &[], &["device_shutdown"]),
    role("Removing a SCSI device", &[&SCAN_LOCK], &["__scsi_remove_device", "scsi_forget_host"]),
    role("Scanning for disks", &[&SCAN_LOCK], &["__scsi_scan_target", "scsi_probe_and_add_lun", "scsi_report_lun_scan"]),
];
