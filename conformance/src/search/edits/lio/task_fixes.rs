//! The fixes of LIO's commands and task management.

use fabricheck_model::linux::Fix;

use super::{CORE, DELAYS, FUNCTIONS, ISCSI, RESERVATIONS, Repair};

pub(crate) static REPAIRS: &[Repair] = &[
    FREE_ON_PING_ANSWER,
    REJECT_SECOND_ABORT,
    AWAIT_CLOSING_WRITES,
    PREEMPT_TRIES_MUTEX,
    END_WRITE_PENDING,
    PUT_ABORTED_FIRST,
];

const FREE_ON_PING_ANSWER: Repair = Repair {
    fix: Fix::FreeOnPingAnswer,
    subject: "scsi: target: iscsi: Take ExpStatSN from the answer to a NOP-In",
    message: "
        A command is freed when a later request acknowledges its status, but
        the NOP-Out that answers our ping does not count. An idle initiator
        sends nothing else. So a LUN RESET from another session, which waits
        for the commands that it has aborted, is never answered, and a LUN that
        a refused request still holds cannot be removed.

        Free what such a NOP-Out acknowledges. The wait then ends with the next
        ping. It still does not end if nopin_timeout is 0.",
    edits: &[ISCSI
        .function("iscsit_process_nop_out")
        .call("iscsit_stop_nopin_response_timer")
        .after("iscsit_ack_from_expstatsn(conn, be32_to_cpu(hdr->exp_statsn));")],
};

const REJECT_SECOND_ABORT: Repair = Repair {
    fix: Fix::RejectSecondAbort,
    subject: "scsi: target: iscsi: Do not deny a task that is still in the backend",
    message: "
        An abort takes its command off the device's list while it waits for
        it. A second ABORT TASK then finds nothing, and answers that the task
        does not exist. The initiator may take that to mean that the write will
        not land, and it lands afterwards.

        Answer \"function rejected\" while the backend still has the command.",
    edits: &[
        ISCSI.function("iscsit_build_task_mgt_rsp").preceded_by(
            "
            static bool iscsit_task_in_backend(struct iscsit_conn *conn, u64 tag)
            {
                const u32 running = CMD_T_ACTIVE | CMD_T_SENT;
                struct iscsit_cmd *cmd;
                bool found = false;

                spin_lock_bh(&conn->cmd_lock);
                list_for_each_entry(cmd, &conn->conn_cmd_list, i_conn_node) {
                    u32 state = READ_ONCE(cmd->se_cmd.transport_state);

                    if (cmd->se_cmd.tag == tag &&
                        (state & (running | CMD_T_COMPLETE)) == running)
                        found = true;
                }
                spin_unlock_bh(&conn->cmd_lock);

                return found;
            }",
        ),
        ISCSI.function("iscsit_build_task_mgt_rsp").begins_with(
            "
            if (se_tmr->response == TMR_TASK_DOES_NOT_EXIST &&
                se_tmr->call_transport &&
                iscsit_task_in_backend(conn, se_tmr->ref_task_tag))
                se_tmr->response = TMR_FUNCTION_REJECTED;",
        ),
    ],
};

const AWAIT_CLOSING_WRITES: Repair = Repair {
    fix: Fix::AwaitClosingWrites,
    subject: "scsi: target: Let a reset wait for the writes of a closing connection",
    message: "
        LUN RESET and PREEMPT AND ABORT pass over a command that its fabric is
        stopping, and so are answered while the backend still has that write.
        It can then land on top of what the new owner of the LUN has written.

        Wait for such writes, and for any abort that may be waiting for one.
        This polls, as their completions belong to the closing connection.",
    edits: &[
        DELAYS,
        FUNCTIONS.function("core_tmr_lun_reset").preceded_by(
            "
            static bool core_tmr_is_running(struct se_cmd *cmd, u32 flags,
                            struct list_head *preempted)
            {
                u32 state = READ_ONCE(cmd->transport_state);

                flags |= CMD_T_ACTIVE;
                return (state & (flags | CMD_T_COMPLETE)) == flags &&
                       !target_check_cdb_and_preempt(preempted, cmd);
            }

            static bool core_tmr_has_other_writes(struct se_device *dev,
                                struct list_head *preempted)
            {
                struct se_tmr_req *tmr;
                struct se_cmd *cmd;
                bool found = false;
                int i;

                spin_lock_irq(&dev->se_tmr_lock);
                list_for_each_entry(tmr, &dev->dev_tmr_list, tmr_list)
                    found |= tmr->function == TMR_ABORT_TASK &&
                         core_tmr_is_running(tmr->task_cmd, 0, preempted);
                spin_unlock_irq(&dev->se_tmr_lock);

                for (i = 0; i < dev->queue_cnt; i++) {
                    struct se_device_queue *queue = &dev->queues[i];

                    spin_lock_irq(&queue->lock);
                    list_for_each_entry(cmd, &queue->state_list, state_list)
                        found |= (cmd->se_cmd_flags & SCF_SCSI_DATA_CDB) &&
                             core_tmr_is_running(cmd, CMD_T_FABRIC_STOP,
                                         preempted);
                    spin_unlock_irq(&queue->lock);
                }

                return found;
            }",
        ),
        FUNCTIONS.function("core_tmr_lun_reset").call("core_tmr_drain_state_list").after(
            "
            while (core_tmr_has_other_writes(dev, preempt_and_abort_list))
                msleep(20);",
        ),
    ],
};

const PREEMPT_TRIES_MUTEX: Repair = Repair {
    fix: Fix::PreemptTriesMutex,
    subject: "scsi: target: Do not wait for a LUN RESET in PREEMPT AND ABORT",
    message: "
        PREEMPT AND ABORT runs in the thread that received it, and takes
        lun_reset_mutex. A LUN RESET that holds the mutex may be waiting for
        this very command, or for another that only this thread can free. Both
        then wait for good, and so does every later reset of the device.

        Try the mutex for a second before anything is changed, and end as BUSY
        without it.",
    edits: &[
        RESERVATIONS.includes("linux/delay.h"),
        RESERVATIONS.function("core_scsi3_emulate_pro_preempt").preceded_by(
            "
            static sense_reason_t
            core_scsi3_try_preempt(struct se_cmd *cmd, int type, int scope, u64 res_key,
                           u64 sa_res_key, enum preempt_type preempt_type)
            {
                bool aborts = preempt_type == PREEMPT_AND_ABORT;
                struct se_device *dev = cmd->se_dev;
                unsigned long limit = jiffies + HZ;
                sense_reason_t ret;

                while (aborts && !mutex_trylock(&dev->lun_reset_mutex)) {
                    if (time_after(jiffies, limit))
                        return TCM_LUN_BUSY;
                    msleep(20);
                }

                ret = core_scsi3_pro_preempt(cmd, type, scope, res_key, sa_res_key,
                                 preempt_type);
                if (aborts)
                    mutex_unlock(&dev->lun_reset_mutex);

                return ret;
            }",
        ),
        RESERVATIONS
            .function("core_scsi3_emulate_pro_preempt")
            .call("core_scsi3_pro_preempt")
            .replaced("core_scsi3_try_preempt($*)"),
        FUNCTIONS
            .function("core_tmr_lun_reset")
            .call("mutex_lock")
            .rewritten("if (!prout_cmd)\n    $0;"),
        FUNCTIONS
            .function("core_tmr_lun_reset")
            .call("mutex_unlock")
            .rewritten("if (!prout_cmd)\n    $0;"),
    ],
};

const END_WRITE_PENDING: Repair = Repair {
    fix: Fix::EndWritePending,
    subject: "scsi: target: Take an aborted write out of WRITE_PENDING",
    message: "
        A write that another session's reset has aborted is completed when its
        data comes, but stays in TRANSPORT_WRITE_PENDING. If its connection
        closes before TASK ABORTED is acknowledged, iSCSI completes it again,
        and the second target_handle_abort() runs on a freed command.

        Change its state when the abort work is queued.",
    edits: &[CORE
        .function("target_cmd_interrupted")
        .call("INIT_WORK")
        .before("cmd->t_state = TRANSPORT_COMPLETE;")],
};

const PUT_ABORTED_FIRST: Repair = Repair {
    fix: Fix::PutAbortedFirst,
    subject: "scsi: target: iscsi: Let go of aborted commands before waiting",
    message: "
        A closing connection frees its commands one by one, and waits for each.
        One may be a LUN RESET that needs lun_reset_mutex, while the reset that
        holds the mutex waits for a command further down the same list. Neither
        ends, and nor does the close.

        Drop our references to all aborted commands first. The wait for the
        connection's count of commands covers their release.",
    edits: &[ISCSI.function("iscsit_release_commands_from_conn").call("spin_unlock_bh").after(
        "
        list_for_each_entry_safe(cmd, cmd_tmp, &tmp_list, i_conn_node) {
            if (!(cmd->se_cmd.transport_state & CMD_T_ABORTED))
                continue;

            list_del_init(&cmd->i_conn_node);
            iscsit_increment_maxcmdsn(cmd, sess);
            __iscsit_free_cmd(cmd, true);
            iscsit_free_cmd(cmd, false);
        }",
    )],
};
