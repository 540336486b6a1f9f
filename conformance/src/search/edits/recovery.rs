//! The faults and fixes of the iSCSI and SRP initiators' recovery and removal.

use fabricheck_lab::SourceFile;
use fabricheck_model::linux::{Fault, Fix};

use super::{Injection, Repair};
use crate::case::Transport::{Srp, Tcp};

const CLASS: SourceFile = SourceFile("drivers/scsi/scsi_transport_iscsi.c");
const DEVICES: SourceFile = SourceFile("drivers/scsi/scsi_sysfs.c");

pub(super) static INJECTIONS: &[Injection] = &[
    // The first connection that is bound again fails before its parameters are set.
    Injection {
        fault: Fault::RebindWithoutStop,
        transports: &[Tcp],
        edits: &[],
        order: &[
            CLASS.function("iscsi_if_set_param").declares("static bool has_failed;"),
            CLASS.function("iscsi_if_set_param").call("strlen").before(
                "
                if (conn->state == ISCSI_CONN_BOUND &&
                    session->target_state == ISCSI_SESSION_TARGET_SCANNED &&
                    !xchg(&has_failed, true)) {
                    iscsi_conn_error_event(conn, ISCSI_ERR_CONN_FAILED);
                    flush_work(&conn->cleanup_work);
                }",
            ),
        ],
    },
    Injection {
        fault: Fault::BlockedDiskCancelled,
        transports: &[Srp],
        edits: &[DEVICES
            .function("__scsi_remove_device")
            .call("scsi_device_set_state")
            .nth(1)
            .before(
                "
            if (sdev->sdev_state == SDEV_BLOCK)
                sdev->sdev_state = SDEV_CANCEL;",
            )],
        order: &[],
    },
];

pub(super) static REPAIRS: &[Repair] = &[Repair {
    fix: Fix::CleanUpAtBind,
    subject: "scsi: iscsi: Let a bind finish the cleanup of a failed connection",
    message: "
        Only a stop from user space clears ISCSI_CLS_CONN_BIT_CLEANUP. If a
        connection fails between its bind and the setting of its parameters,
        iscsid before 2.1.9 binds again with no stop. Each bind is refused, and
        the session never recovers.

        Do that stop's work in the bind. A newer iscsid has no need of this.",
    edits: &[CLASS.function("iscsi_if_transport_conn").call("mutex_lock").before(
        "
        if (nlh->nlmsg_type == ISCSI_UEVENT_BIND_CONN &&
            test_bit(ISCSI_CLS_CONN_BIT_CLEANUP, &conn->flags))
            iscsi_if_stop_conn(conn, STOP_CONN_RECOVER);",
    )],
}];
