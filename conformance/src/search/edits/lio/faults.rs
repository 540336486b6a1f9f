//! How a kernel comes to show each fault of LIO over TCP.

use fabricheck_lab::{Edit, Function, SourceFile};
use fabricheck_model::linux::Fault;

use super::{CORE, DELAYS, FABRIC, FUNCTIONS, ISCSI, Injection};
use crate::case::Transport::Tcp;

const DEVICE: SourceFile = SourceFile("drivers/target/target_core_device.c");
const NEGOTIATION: SourceFile = SourceFile("drivers/target/iscsi/iscsi_target_nego.c");
const SWEEP: Function = ISCSI.function("iscsit_release_commands_from_conn");
const RESET: Function = FUNCTIONS.function("core_tmr_lun_reset");

const fn injection(fault: Fault, edits: &'static [Edit], order: &'static [Edit]) -> Injection {
    Injection { fault, transports: &[Tcp], edits, order }
}

/// Linux has it, and the disk brings it out.
const fn stock(fault: Fault) -> Injection {
    injection(fault, &[], &[])
}

pub(crate) static INJECTIONS: &[Injection] = &[
    stock(Fault::AcknowledgedStatusKept),
    stock(Fault::SecondAbortMissesTask),
    stock(Fault::ResetPassesClosingWrite),
    stock(Fault::PreemptWaitsForReset),
    stock(Fault::AbortedWriteCompletedTwice),
    stock(Fault::FailedSessionKept),
    stock(Fault::LogoutAnsweredEarly),
    stock(Fault::LoginOvertakesClose),
    // The first reset is slow to start, so the second gets the mutex.
    injection(
        Fault::CloserFreesInTurn,
        &[],
        &[
            DELAYS,
            RESET.declares("static bool has_slept;"),
            RESET.begins_with("if (!xchg(&has_slept, true))\n    msleep(2000);"),
        ],
    ),
    injection(
        Fault::CloseOvertakesLogout,
        &[],
        &[ISCSI
            .function("iscsit_logout_post_handler_closesession")
            .call("iscsit_dec_conn_usage_count")
            .after("msleep(4000);")],
    ),
    injection(
        Fault::GroupFreedUnderSession,
        &[],
        &[ISCSI.function("iscsit_close_session").begins_with(
            "
            if (can_sleep && sess->se_sess->se_node_acl &&
                sess->se_sess->se_node_acl->dynamic_node_acl)
                msleep(6000);",
        )],
    ),
    injection(Fault::AbortedWriteAwaitsData, &[SWEEP.call("target_complete_cmd").dropped()], &[]),
    // No call tests the flag, so it is hidden from the one function.
    injection(
        Fault::AbortedStatusLeftUnsent,
        &[
            SWEEP.begins_with(
                "#pragma push_macro(\"CMD_T_TAS\")\n#undef CMD_T_TAS\n#define CMD_T_TAS 0",
            ),
            SWEEP.ends_with("#pragma pop_macro(\"CMD_T_TAS\")"),
        ],
        &[],
    ),
    injection(
        Fault::ResetAwaitsUnstartedAbort,
        &[
            CORE.function("transport_generic_handle_tmr").call("list_add_tail").dropped(),
            DEVICE.function("transport_lookup_tmr_lun").ends_with(
                "
                spin_lock_irq(&se_cmd->se_dev->se_tmr_lock);
                list_add_tail(&se_tmr->tmr_list, &se_cmd->se_dev->dev_tmr_list);
                spin_unlock_irq(&se_cmd->se_dev->se_tmr_lock);",
            ),
        ],
        &[],
    ),
    injection(
        Fault::ResetsWaitForEachOther,
        &[
            RESET.call("mutex_lock").dropped(),
            RESET.call("mutex_unlock").dropped(),
            FUNCTIONS
                .function("core_tmr_drain_tmr_list")
                .begins_with("#define TMR_LUN_RESET TMR_UNKNOWN"),
            FUNCTIONS.function("core_tmr_drain_tmr_list").ends_with("#undef TMR_LUN_RESET"),
        ],
        &[DELAYS, RESET.begins_with("msleep(2000);")],
    ),
    injection(
        Fault::LastCommandKeepsLun,
        &[CORE.function("target_complete_ok_work").call("transport_lun_remove_cmd").dropped()],
        &[],
    ),
    injection(
        Fault::SessionEndedTwice,
        &[ISCSI.function("iscsit_close_connection").call("complete_all").replaced("complete($*)")],
        &[
            FABRIC
                .function("lio_tpg_close_session")
                .call("iscsit_stop_session")
                .before("msleep(2500);"),
            ISCSI
                .function("iscsit_close_connection")
                .call("iscsit_free_conn")
                .before("msleep(4000);"),
        ],
    ),
    injection(
        Fault::LoginTimerCancelled,
        &[NEGOTIATION
            .function("iscsi_target_login_drop")
            .begins_with("del_timer_sync(&login->np->np_login_timer);")],
        &[],
    ),
];
