//! The faults and fixes of the channels of Linux's SRP target.

use fabricheck_lab::{Function, SourceFile};
use fabricheck_model::linux::{Fault, Fix};

use super::{Injection, Repair};
use crate::case::Transport::Srp;

const SRPT: SourceFile = SourceFile("drivers/infiniband/ulp/srpt/ib_srpt.c");
const LOGIN: Function = SRPT.function("srpt_cm_req_recv");

const fn stock(fault: Fault) -> Injection {
    Injection { fault, transports: &[Srp], edits: &[], order: &[] }
}

pub(super) static INJECTIONS: &[Injection] = &[
    stock(Fault::SrpHalfOpenKept),
    stock(Fault::SrpEarlyDisconnectLost),
    stock(Fault::SrpReloginOvertakesWrite),
];

pub(super) static REPAIRS: &[Repair] = &[
    Repair {
        fix: Fix::CloseHalfOpenChannel,
        subject: "RDMA/srpt: Close a channel whose connection never came up",
        message: "
            If the REP is rejected or never answered, no further CM event comes,
            and nothing closes the channel. It keeps its queue pair and session,
            and the removal of its ACL waits for good.

            Close it at either event. The IB CM's REP error is left as it is.",
        edits: &[
            SRPT.function("srpt_cm_rej_recv").ends_with("srpt_close_ch(ch);"),
            SRPT.function("srpt_rdma_cm_handler").call("pr_info").after("srpt_close_ch(ch);"),
        ],
    },
    Repair {
        fix: Fix::CloseAtLateRtu,
        subject: "RDMA/srpt: Close a channel that was disconnected before its RTU",
        message: "
            Before the RTU, rdma_disconnect() sends nothing and reports success.
            The RTU then finds the channel disconnecting, and only logs that. If
            the initiator does not disconnect by itself, the channel stays, and
            the removal of its ACL waits for good.

            Close it there.",
        edits: &[SRPT
            .function("srpt_cm_rtu_recv")
            .call("pr_err")
            .nth(2)
            .after("srpt_close_ch(ch);")],
    },
    Repair {
        fix: Fix::AwaitOldChannel,
        subject: "RDMA/srpt: Answer a login after the channels that it replaces",
        message: "
            A login disconnects the old channels of its nexus, and is answered at
            once. A write of theirs that the backend still has can then land on
            top of one from the new channel.

            Close them, as their initiator may not answer a DREQ, and wait for
            their release. Other logins to that listener wait meanwhile.",
        edits: &[
            LOGIN.preceded_by(
                "
                static int srpt_replace_ch(struct srpt_rdma_ch *old)
                {
                    int ret = srpt_disconnect_ch(old);

                    srpt_close_ch(old);
                    return ret;
                }

                /* Called with the port's mutex held, which it drops while it sleeps. */
                static void srpt_await_old_channels(struct srpt_port *sport,
                                    struct srpt_nexus *nexus)
                {
                    struct srpt_rdma_ch *old;

                again:
                    list_for_each_entry(old, &nexus->ch_list, list) {
                        if (old->state < CH_DISCONNECTING)
                            continue;

                        mutex_unlock(&sport->mutex);
                        schedule_timeout_uninterruptible(HZ / 50);
                        mutex_lock(&sport->mutex);
                        goto again;
                    }
                }",
            ),
            LOGIN.call("srpt_disconnect_ch").replaced("srpt_replace_ch($*)"),
            LOGIN.call("list_add_tail_rcu").before(
                "
                if ((req->req_flags & SRP_MTCH_ACTION) == SRP_MULTICHAN_SINGLE)
                    srpt_await_old_channels(sport, nexus);",
            ),
        ],
    },
];
