//! The fixes of the end of an iSCSI session.

use fabricheck_lab::{Edit, Function, SourceFile};
use fabricheck_model::linux::Fix;

use super::{FABRIC, ISCSI, LOGIN, Repair};

const GROUPS: SourceFile = SourceFile("drivers/target/iscsi/iscsi_target_tpg.c");
const REINSTATEMENT: Function = LOGIN.function("iscsi_check_for_session_reinstatement");
const DROP: Function = FABRIC.function("lio_tpg_close_session");
const DISABLE: Function = ISCSI.function("iscsit_release_sessions_for_tpg");

pub(crate) static REPAIRS: &[Repair] = &[
    CLOSE_FAILED_SESSION,
    MARK_BEFORE_LETTING_GO,
    LOG_OUT_AFTER_WRITES,
    AWAIT_ENDING_SESSION,
    AWAIT_GROUP_SESSIONS,
];

/// The last of the three marks is `session_close`.
const fn notes_orphan(function: Function, text: &'static str) -> Edit {
    function.call("atomic_set").nth(3).after(text)
}

const fn closes_orphan(function: Function) -> Edit {
    function.call("iscsit_dec_session_usage_count").rewritten(
        "
        if (atomic_read(&$1->session_close) > 1) {
            $0;
            iscsit_close_session($1, true);
        } else {
            $0;
        }",
    )
}

const NOTE: &str = "
    /* With no connection left to close it, that falls to us. */
    if (!atomic_read(&sess->nconn))
        atomic_inc($1);";

const CLOSE_FAILED_SESSION: Repair = Repair {
    fix: Fix::CloseFailedSession,
    subject: "scsi: target: iscsi: Close a session that has no connection left",
    message: "
        A session is closed by its last connection. One that has none, as after
        the logout of its only connection, waits for Time2Retain. If a login or
        the administrator ends it meanwhile, that timer is stopped or ignored,
        and nobody closes it. Its ACL can then never be removed.

        Note such a session when it is marked, and close it in that thread. A
        login that is continuing the session at that moment is not looked at.",
    edits: &[
        notes_orphan(DROP, NOTE),
        notes_orphan(DISABLE, NOTE),
        notes_orphan(
            REINSTATEMENT,
            "
            /* With no connection left to close it, that falls to us. */
            if (!atomic_read(&sess_p->nconn))
                atomic_inc($1);",
        ),
        closes_orphan(DROP),
        closes_orphan(DISABLE),
        closes_orphan(REINSTATEMENT),
    ],
};

const MARK_BEFORE_LETTING_GO: Repair = Repair {
    fix: Fix::MarkBeforeLettingGo,
    subject: "scsi: target: iscsi: Set session_close before a logout lets go",
    message: "
        The handler of a session's logout drops its use of the connection, and
        only then sets session_close. If the initiator has disconnected, the
        close can run to its end in between. It leaves the session to the
        handler, which leaves it to the close, and its ACL can never be removed.

        Set the flag first.",
    edits: &[
        ISCSI
            .function("iscsit_logout_post_handler_closesession")
            .call("atomic_set")
            .nth(2)
            .dropped(),
        ISCSI
            .function("iscsit_logout_post_handler_closesession")
            .call("complete")
            .before("atomic_set(&sess->session_close, 1);"),
    ],
};

const LOG_OUT_AFTER_WRITES: Repair = Repair {
    fix: Fix::LogOutAfterWrites,
    subject: "scsi: target: iscsi: Answer a logout after the backend is done",
    message: "
        A Logout Response says that the connection's commands have ended, but
        it is sent while the backend still has them. A write can then land on
        top of one from the initiator's next session.

        Wait for them first, unless the connection is being closed. This covers
        TCP, and only the connection that the request came on.",
    edits: &[
        ISCSI.function("iscsit_send_logout").preceded_by(
            "
            static bool iscsit_conn_in_backend(struct iscsit_conn *conn)
            {
                const u32 running = CMD_T_ACTIVE | CMD_T_SENT;
                struct iscsit_cmd *cmd;
                bool found = false;

                spin_lock_bh(&conn->cmd_lock);
                list_for_each_entry(cmd, &conn->conn_cmd_list, i_conn_node) {
                    u32 state = READ_ONCE(cmd->se_cmd.transport_state);

                    if ((state & (running | CMD_T_COMPLETE)) == running)
                        found = true;
                }
                spin_unlock_bh(&conn->cmd_lock);

                return found;
            }",
        ),
        ISCSI.function("iscsit_send_logout").begins_with(
            "
            while (atomic_read(&conn->conn_logout_remove) &&
                   iscsit_conn_in_backend(conn)) {
                if (schedule_timeout_interruptible(HZ / 50) ||
                    signal_pending(current))
                    return -EINTR;
            }",
        ),
    ],
};

const AWAIT_ENDING_SESSION: Repair = Repair {
    fix: Fix::AwaitEndingSession,
    subject: "scsi: target: iscsi: Let a login wait for a session that is ending",
    message: "
        Reinstatement passes over an old session that is logging out, or that
        the administrator is dropping. The login is answered while a write of
        that session is in the backend, and the write can land after those of
        the new session.

        Wait until such a session has no connection left.",
    edits: &[
        REINSTATEMENT.preceded_by(
            "
            static bool iscsi_has_ending_session(struct iscsit_conn *conn,
                                 const char *name, int type)
            {
                struct se_portal_group *se_tpg = &conn->tpg->tpg_se_tpg;
                struct se_session *se_sess;
                bool found = false;

                spin_lock_bh(&se_tpg->session_lock);
                list_for_each_entry(se_sess, &se_tpg->tpg_sess_list, sess_list) {
                    struct iscsit_session *old = se_sess->fabric_sess_ptr;

                    found |= atomic_read(&old->nconn) &&
                         old->sess_ops->SessionType == type &&
                         !memcmp(old->isid, conn->sess->isid, 6) &&
                         !strcmp(old->sess_ops->InitiatorName, name);
                }
                spin_unlock_bh(&se_tpg->session_lock);

                return found;
            }",
        ),
        REINSTATEMENT.call("spin_unlock_bh").nth(1).after(
            "
            while (!sess && iscsi_has_ending_session(conn, initiatorname_param->value,
                                 sessiontype))
                schedule_timeout_uninterruptible(HZ / 50);",
        ),
    ],
};

const AWAIT_GROUP_SESSIONS: Repair = Repair {
    fix: Fix::AwaitGroupSessions,
    subject: "scsi: target: iscsi: Free a portal group after its last session",
    message: "
        Removing a portal group waits for the connections of its sessions, and
        not at all for a session that is ending already. iscsit_close_session()
        then takes the lock of a group that has been freed. Only an ACL that
        was removed first has hidden this, and a generated ACL does not.

        Wait until the group's count of sessions is zero. A session that nobody
        closes now holds the removal up.",
    edits: &[GROUPS
        .function("iscsit_tpg_del_portal_group")
        .call("iscsit_release_sessions_for_tpg")
        .after(
            "
        spin_lock_bh(&tpg->tpg_se_tpg.session_lock);
        while (tpg->nsessions) {
            spin_unlock_bh(&tpg->tpg_se_tpg.session_lock);
            schedule_timeout_uninterruptible(HZ / 50);
            spin_lock_bh(&tpg->tpg_se_tpg.session_lock);
        }
        spin_unlock_bh(&tpg->tpg_se_tpg.session_lock);",
        )],
};
