//! LIO: its core and backends, its iSCSI, iSER and SRP transports, and its administrator.

use super::need::*;
use super::{Functions, Role, Site, Sleep, event, flush, holds, idle, lock, role};

pub(crate) const SESSION_COMMANDS: Site =
    event(&COMMANDS, &["target_wait_for_cmds", "target_wait_for_sess_cmds", "isert_wait4cmds"])
        .meaning("the connection's commands to be released");
pub(crate) const OLD_CONNECTION: Site = event(
    &CLOSE,
    &["iscsit_cause_connection_reinstatement", "iscsit_connection_reinstatement_rcfr"],
)
.meaning("a connection of the session to close");
pub(crate) const OLD_SESSION: Site =
    event(&CLOSE, &["iscsi_check_for_session_reinstatement", "iscsit_stop_session"])
        .meaning("the session to end");
#[rustfmt::skip]
pub(crate) const ENDING_SESSION: Site = event(&CLOSE, &[
    "iscsit_stop_session", "iscsit_free_session", "lio_tpg_close_session", "iscsit_release_sessions_for_tpg",
]).meaning(OLD_SESSION.meaning);
#[rustfmt::skip]
pub(crate) const ONE_COMMAND: Site = event(&COMMANDS, &[
    "target_put_cmd_and_wait", "__transport_wait_for_tasks", "transport_wait_for_tasks",
    "transport_generic_free_cmd", "target_wait_free_cmd", "target_stop_cmd", "target_stop_task",
    "core_tmr_abort_task", "core_tmr_drain_*", "iscsit_free_cmd", "iscsit_release_commands_from_conn",
]);
pub(crate) const EARLIER_RESET: Site = lock(&RESET_LOCK, &["core_tmr_lun_reset"]);
pub(crate) const SIBLING_THREAD: Site =
    event(&SIBLING, &["iscsit_close_connection"]).sleeping(&[Sleep::Stop]);
pub(crate) const OTHER_USERS: Site =
    event(&USERS, &["iscsit_check_session_usage_count", "iscsit_check_conn_usage_count"]);
#[rustfmt::skip]
pub(crate) const LUN_REFERENCES: Site = event(&LUN, &[
    "transport_clear_lun_ref", "core_tpg_remove_lun", "core_tpg_shutdown_lun", "core_tpg_post_dellun",
    "transport_clear_lun_from_sessions", "transport_lun_wait_for_tasks",
]);
pub(crate) const ACL_REFERENCES: Site = event(&ACL, &["core_tpg_del_initiator_node_acl"]);
pub(crate) const PORTAL_RESET: Site = event(&PORTAL, &["iscsit_reset_np_thread"]);
pub(crate) const SEMAPHORE: Site = event(&LOGIN_SEMAPHORE, &["iscsit_access_np"]);
pub(crate) const POLLER_FOR_TAG: Site =
    event(&POLLERS_TAG, &["iscsit_wait_for_tag", "iscsit_allocate_cmd"]).under(&[
        "isert_recv_done",
        "isert_rx_opcode",
        "isert_allocate_cmd",
        "isert_cq_work",
    ]);
pub(crate) const POLLER_FOR_MUTEX: Site = lock(&ISER_LOCK, &["isert_login_recv_done"]);
pub(crate) const REMOVAL_FOR_RELEASE: Site = event(&ISER_RELEASE, &["isert_cma_handler"]).under(&[
    "cma_send_device_removal_put",
    "cma_process_remove",
    "cma_remove_*",
]);

#[rustfmt::skip]
pub(crate) const CLOSER: Functions = &[
    "iscsit_close_connection", "iscsit_take_action_for_connection_exit", "iscsit_release_commands_from_conn",
    "iscsit_close_session",
];
pub(crate) const LUN_RESET: Functions = &["core_tmr_lun_reset", "core_tmr_drain_*"];
pub(crate) const TASK_MANAGEMENT: Functions = &["target_tmr_work", "core_tmr_*"];
#[rustfmt::skip]
const BACKENDS: Functions = &[
    "fd_execute_*", "fd_do_*", "iblock_execute_*", "iblock_submit_bios", "iblock_do_*", "pscsi_execute_*",
    "target_xcopy_issue_pt_cmd", "vdisk_exec_*", "fileio_exec_*", "blockio_exec_*",
];
const ANY: &[Sleep] = &[Sleep::Hidden, Sleep::Event, Sleep::Io, Sleep::Lock, Sleep::Flush];

#[rustfmt::skip]
pub(super) static SITES: &[Site] = &[
    // The core.
    SESSION_COMMANDS,
    ONE_COMMAND,
    EARLIER_RESET,
    event(&COMMANDS, &["core_tmr_lun_reset"]),
    flush(&COMMANDS, TASK_MANAGEMENT).meaning("a command's work to finish"),
    event(&EARLIER_COMPARE, &["sbc_compare_and_write"]),

    // The backends.
    event(&DAEMON, &["tcmu_wait_genl_cmd_reply", "tcmu_netlink_event*", "tcmu_queue_cmd_ring"]),
    event(&DAEMON, &["tcmu_configure_device", "tcmu_destroy_device"]).sleeping(&[Sleep::Event]),
    event(&DISK, BACKENDS).sleeping(ANY).or_deeper(),

    // iSCSI and iSER: connections.
    POLLER_FOR_TAG,
    event(&TAG, POLLER_FOR_TAG.functions),
    SIBLING_THREAD,
    event(&SIBLING, &["iscsi_release_thread_set", "iscsi_set_thread_clear"]),
    OTHER_USERS,
    event(&USERS, &["iscsit_close_connection"]),
    event(&LOGOUT, &["isert_wait4logout", "iscsi_target_rx_opcode"]),
    event(&COMPLETIONS, &["isert_wait_conn", "isert_free_conn"]).meaning("the iSER connection's work to complete"),
    REMOVAL_FOR_RELEASE,
    POLLER_FOR_MUTEX,
    lock(&ISER_LOCK, &[
        "isert_cma_handler", "isert_connect_request", "isert_connected_handler", "isert_connect_error",
        "isert_disconnected_handler", "isert_handle_unbound_conn",
    ]),

    // iSCSI and iSER: logins.
    OLD_CONNECTION,
    OLD_SESSION,
    ENDING_SESSION,
    SEMAPHORE,
    event(&LOGIN_REQUEST, &["iscsit_get_login_rx", "isert_get_login_rx", "cxgbit_get_login_rx"]).or_deeper(),

    // SRP.
    event(&CHANNEL, &[
        "srpt_disconnect_ch_sync", "srpt_close_session", "srpt_release_sport", "srpt_release_sdev", "srpt_remove_one",
    ]),

    // The administrator.
    LUN_REFERENCES,
    ACL_REFERENCES,
    event(&MAPPING, &["core_disable_device_list_for_node", "core_enable_device_list_for_node"]),
    PORTAL_RESET,
    event(&PORTAL, &["iscsit_del_np"]).sleeping(&[Sleep::Stop]).meaning("the portal's login thread to exit"),
    lock(&GROUP_LOCK, &["iscsit_get_tpg"]),
    lock(&CONFIGFS_LOCK, &["configfs_*", "__configfs_open_file"]),
    // The lock of a directory is taken before configfs is called, so only the program tells.
    lock(&CONFIGFS_LOCK, &[
        "do_rmdir", "vfs_rmdir", "do_unlinkat", "vfs_unlink", "filename_create", "lookup_slow", "walk_component",
        "iterate_dir", "path_openat", "open_last_lookups", "do_last",
    ]).under(&["targetcli*", "targetctl", "target", "rbd-target-*", "tcmu-runner"]),

    idle("a new connection", &["iscsit_accept_np", "isert_accept_np", "cxgbit_accept_np"]).or_deeper(),
    idle("the next request", &["rx_data", "iscsit_do_rx_data", "isert_get_rx_pdu", "cxgbit_wait_rxq"]).or_deeper()
        .under(&["iscsi_target_rx_thread", "iscsi_trx"]),
    idle("work", &[
        "iscsi_target_rx_thread", "iscsi_target_tx_thread", "iscsi_rx_thread_pre_handler",
        "iscsi_tx_thread_pre_handler", "transport_processing_thread", "srpt_compl_thread",
        "scst_cmd_thread", "scst_tm_thread", "scst_init_thread", "istrd", "istwr",
    ]),
];

#[rustfmt::skip]
pub(super) static ROLES: &[Role] = &[
    role("Handling PREEMPT AND ABORT", &[&MAPPING], &["core_scsi3_pro_preempt", "core_scsi3_emulate_pro_preempt"]),
    role("Handling ABORT TASK", &[], &["core_tmr_abort_task"]),
    role("Handling LUN RESET", &[&RESET_LOCK], LUN_RESET),
    // A closer and a task management function wait for commands side by side: neither owes them.
    role("Handling task management", &[&LUN], TASK_MANAGEMENT),
    role("Closing a connection", &[&CLOSE, &ACL, &LUN], CLOSER),
    role("Releasing an SRP channel", &[&CHANNEL, &ACL, &LUN, &DEVICE], &["srpt_release_channel_work"]),
    role("Carrying out a command", &[&COMMANDS, &LUN, &TAG, &EARLIER_COMPARE], BACKENDS),
    role("Carrying out a command", &[&COMMANDS, &LUN, &TAG, &EARLIER_COMPARE], &[
        "__target_execute_cmd", "target_execute_cmd", "transport_generic_new_cmd", "target_submit*",
        "target_queued_submit_work", "target_complete_ok_work", "target_complete_failure_work", "target_qf_do_work",
        "target_xcopy_do_work", "tcmu_queue_cmd*", "sbc_compare_and_write", "iscsit_execute_cmd",
    ]),
    role("Serving the backend", &[&DAEMON, &COMMANDS], &["tcmu-runner", "tcmu_irqcontrol", "tcmu_genl_cmd_done"]),
    holds(&[&MAPPING], &["core_scsi3_*", "target_scsi3_*"]),
    role("Logging out", &[&USERS, &LOGOUT], &["iscsit_logout_post_handler*"]),
    role("Reinstating a session", &[&USERS], &["iscsi_check_for_session_reinstatement"]),
    holds(&[&USERS], &["iscsit_stop_session", "iscsit_free_session", "iscsit_cause_connection_reinstatement"]),
    role("Handling a login", &[&LOGIN_SEMAPHORE, &PORTAL, &ACL], &[
        "iscsi_target_start_negotiation", "iscsi_target_do_login*", "iscsi_post_login_handler",
        "iscsi_target_login_sess_out",
    ]),
    role("Serving a portal", &[&PORTAL], &["iscsi_target_login_thread", "__iscsi_target_login_thread", "iscsi_np"]),
    role("Serving a connection", &[&SIBLING, &CLOSE], &[
        "iscsi_target_rx_thread", "iscsi_target_tx_thread", "iscsi_trx", "iscsi_ttx",
    ]).unless(CLOSER),
    holds(&[&COMMANDS, &TAG, &LOGOUT], &["iscsit_response_queue", "iscsit_handle_response_queue", "iscsit_xmit_*"])
        .unless(&["iscsit_logout_post_handler*"]),
    holds(&[&COMMANDS, &LOGOUT, &CHANNEL], &["isert_recv_done", "isert_send_done", "isert_cq_*", "srpt_recv_done"]),
    holds(&[&ISER_RELEASE, &DEVICE], &["isert_wait_conn", "isert_free_conn", "isert_release_work"]),
    holds(&[&ISER_LOCK], &["isert_free_np"]),
    holds(&[&ISER_LOCK], &["ib_drain_qp", "__ib_drain_*"]).unless(&["isert_wait_conn", "isert_free_conn"]),

    role("Removing a LUN", &[], &["core_dev_del_lun", "core_tpg_remove_lun", "target_fabric_port_unlink"]),
    role("Removing an ACL", &[], &["core_tpg_del_initiator_node_acl"]),
    role("Disabling a portal group", &[&GROUP_LOCK], &["iscsit_tpg_disable_portal_group"]),
    role("Removing a portal group", &[], &["iscsit_tpg_del_portal_group", "core_tpg_deregister", "srpt_drop_tpg"]),
    role("Removing a portal", &[&GROUP_LOCK], &["iscsit_tpg_del_network_portal", "iscsit_del_np"]),
    holds(&[&GROUP_LOCK], &["iscsit_tpg_add_network_portal", "iscsit_tpg_enable_portal_group"]),
    role("Configuring the target", &[&CONFIGFS_LOCK], &[
        "target_fabric_*", "lio_target_*", "target_core_drop_*", "target_core_dev_release", "target_core_make_*",
        "target_dev_*", "target_configure_device", "target_free_device", "srpt_enable_tpg", "srpt_tpg_*",
    ]),
];
