//! The target model's moves in words, under the names that Linux gives its threads and functions.

use super::*;
use crate::check::Outside;

pub(super) const PORTAL: &str = "iscsi_np";
pub(super) const POLLER: &str = "CQ poller";
pub(super) const CLOSER: &str = "closer";
const CM_WORKER: &str = "CM worker";

pub(super) fn initiator_name(peer: Peer) -> &'static str {
    match peer {
        Peer::Main => "initiator",
        Peer::Unrelated => "other initiator",
    }
}

pub(super) fn login_thread_name(connection: &Connection) -> &'static str {
    if connection.in_worker { "login worker" } else { PORTAL }
}

fn connection_name(connection: u8) -> String {
    match owner(connection) {
        Peer::Main => format!("connection {connection}"),
        Peer::Unrelated => "the other initiator's connection".to_owned(),
    }
}

pub(super) fn describe(model: &Target, state: &State, action: Action) -> Step {
    let session = state.session.unwrap_or_default();
    match action {
        Action::Initiator(peer, step) => initiator(state, peer, step),
        Action::Login(connection, step) => login(model, state, connection, step),
        Action::Command(step) => command(model, &session, step),
        Action::Closer(step) => closer(model, &session, step),
    }
}

fn initiator(state: &State, peer: Peer, step: initiators::Move) -> Step {
    use initiators::Move::*;
    let does = |text: &str| Step::new(initiator_name(peer), text);
    let connection = state[peer].connection.unwrap_or_default();
    let name = connection_name(connection);
    match step {
        Arrives | Connects(0) => does("connects").to(CM_WORKER),
        Connects(free) => does(&format!("opens connection {free}")).to(CM_WORKER),
        SendsLogin(_) if state[peer].phase == Phase::MidLogin => {
            does("sends its last Login Request").to("login worker").outside(Outside::FinishLogin)
        }
        SendsLogin(request) => {
            let is_final = request == Request::Final;
            does(match (is_final, peer == Peer::Main && state.session.is_some()) {
                (true, true) => "sends a Login Request with the same ISID and TSIH 0",
                (true, false) => "sends a Login Request",
                (false, _) => "sends a Login Request with T=0",
            })
            .to(PORTAL)
            .outside(Outside::Login { by: peer, is_final })
        }
        FallsSilent => {
            does("falls silent, and keeps the connection open").outside(Outside::Silence)
        }
        Writes { unsolicited, .. } => does(match unsolicited {
            true => "sends a write whose data will follow unsolicited",
            false => "sends a write with immediate data",
        })
        .to(POLLER)
        .outside(Outside::Write { unsolicited }),
        SendsData(_) => does("sends the Data-Out").to(POLLER).outside(Outside::DataOut),
        Aborts(_) => does("sends ABORT TASK").to(POLLER).outside(Outside::Abort),
        LogsOut => does("sends a Logout Request").to(POLLER).outside(Outside::Logout),
        LinkFails => Step::new("link", format!("fails under {name}")).outside(Outside::LinkFails),
        NoticesLoss => does("finds its connection gone"),
        GivesUp => does(match state[peer].phase {
            Phase::AwaitsLogin => "gets no Login Response in time, and disconnects",
            _ => "gets no answer in time, and disconnects",
        })
        .to(CM_WORKER)
        .outside(Outside::GiveUp(peer)),
    }
}

fn login(model: &Target, state: &State, n: u8, step: login::Move) -> Step {
    use login::Move::*;
    let name = connection_name(n);
    let cm = |text: String| Step::new(CM_WORKER, text);
    let thread = |text: &str| Step::new(login_thread_name(&state[n]), text);
    let peer = initiator_name(owner(n));
    match step {
        CmAccepts => cm(format!("accepts {name}")).at("isert_connect_request").to(peer),
        CmAcceptFails => {
            let step = match model.has(Fault::FailedAcceptLeaksQp) {
                true => cm(format!("fails to accept {name}, and frees it but not its QP")).faulty(),
                false => cm(format!("fails to accept {name}, and frees it with its QP")),
            };
            step.at("isert_connect_request")
                .outside(Outside::Accident("rdma_accept has to fail on the target"))
        }
        CmSeesDisconnect => cm(match state[n].stage {
            Stage::FullFeature => format!("learns that {name} is down, and signals its threads"),
            Stage::Bound => format!("learns that {name} is down, which ends its login"),
            _ => format!("learns that {name} is down, never taken, and tears it down"),
        })
        .at("isert_disconnected_handler"),
        PortalTakes => thread(&format!("takes {name}")).at("isert_accept_np"),
        PortalSleepsForSemaphore => {
            thread("reads the request, and sleeps on np_login_sem").at("iscsit_access_np")
        }
        PortalTakesSemaphore => {
            thread("has the request, and takes np_login_sem").at("iscsit_access_np")
        }
        Answers => match state[n].request {
            Some(Request::Final) => thread("completes the login, and releases np_login_sem"),
            _ if model.has(Fault::LoginHoldsPortal) => {
                thread("answers, and leaves np_login_sem to a login worker with no timer").faulty()
            }
            _ => thread("answers, and leaves np_login_sem to a login worker"),
        }
        .at("iscsi_target_do_login")
        .to(peer),
        FindsOldSession | StopsOldSession
            if state.session.is_some_and(|it| it.closer.has_begun()) =>
        {
            thread("finds the old session closing, and sleeps on session_wait_comp")
                .at("iscsi_check_for_session_reinstatement")
        }
        FindsOldSession => thread("finds the old session, and marks it")
            .at("iscsi_check_for_session_reinstatement"),
        StopsOldSession => {
            thread("signals the old session's threads, and sleeps on conn_wait_comp")
                .at("iscsit_cause_connection_reinstatement")
        }
        AcknowledgesCloser => thread("lets the closer go on, and sleeps on session_wait_comp")
            .at("iscsit_stop_session"),
        TimerFires => Step::new("login timer", format!("fires, and {name} is dropped")).to(peer),
        WorkerReleases => Step::new("release worker", format!("drops its reference to {name}"))
            .at("isert_release_work"),
    }
}

fn command(model: &Target, session: &Session, step: commands::Move) -> Step {
    use commands::Move::*;
    let poller = |text: &str| Step::new(POLLER, text);
    let worker = |text: String| Step::new("completion worker", text);
    match step {
        PollerHandlesReceive => match (session.receives[0], commands::free_tag(model, session)) {
            (Receive::Marker, _) => return poller("handles the receive marker").to(CLOSER),
            (Receive::Write { unsolicited: true, .. }, Some(tag)) => {
                poller(&format!("gives the write tag {tag}; it awaits its Data-Out"))
            }
            (Receive::Write { .. }, Some(tag)) => {
                poller(&format!("gives the write tag {tag}, and passes it to the backend"))
            }
            (Receive::Write { .. }, None) => poller("drops a write that never got a tag"),
            (Receive::DataOut(_), _) => {
                poller("takes the data, and passes the write to the backend")
            }
            (Receive::Abort(_), _) => poller("handles the ABORT TASK"),
            (Receive::Logout, _) => poller("answers the logout, and the initiator disconnects"),
        }
        .at("isert_recv_done"),
        PollerSleepsForTag => poller("finds no free tag for the write, and sleeps")
            .at("iscsit_wait_for_tag")
            .faulty()
            .outside(Outside::LateCompletion),
        PollerHandlesSend => match session.sends[0] {
            Send::Marker => poller("handles the send marker").to(CLOSER),
            Send::Response(tag) => {
                poller(&format!("handles the send completion, and frees tag {tag}"))
                    .at("isert_send_done")
            }
        },
        WorkerCompletes(tag) => match session.commands[usize::from(tag)] {
            Command { freed: true, .. } => {
                worker(format!("completes the command of tag {tag}, which has been freed"))
                    .at("target_complete_ok_work")
            }
            Command { work: Work::Aborted, .. } => match model.has(Fault::AbortLeaksReference) {
                true => {
                    worker(format!("ends aborted tag {tag}, dropping 1 of 2 references")).faulty()
                }
                false => worker(format!("ends aborted tag {tag}, dropping both references")),
            }
            .at("target_handle_abort"),
            _ => worker(format!("posts the response; tag {tag} stays taken until it completes"))
                .at("isert_put_response")
                .to(initiator_name(Peer::Main)),
        },
        WorkerPostFails(tag) => match model.has(Fault::FailedPostIgnored) {
            true => worker(format!("fails to post tag {tag}'s response, and ignores it")).faulty(),
            false => worker(format!("fails to post tag {tag}'s response, and will retry")),
        }
        .at("isert_put_response")
        .outside(Outside::Accident("ib_post_send has to fail on the target")),
        AdapterDies => Step::new("adapter", "dies, and completes nothing from now on")
            .faulty()
            .outside(Outside::Accident("the adapter has to die")),
    }
}

fn closer(model: &Target, session: &Session, step: closer::Move) -> Step {
    use closer::Move::*;
    let closer = |text: &str| Step::new(CLOSER, text);
    match step {
        ReceiveThreadExits => closer("is iscsi_trx, which exits first and stops iscsi_ttx")
            .at("iscsit_take_action_for_connection_exit"),
        SendThreadExits => closer("is iscsi_ttx, which exits first and stops iscsi_trx")
            .at("iscsit_take_action_for_connection_exit"),
        DrainsSends => {
            closer("disconnects, posts a send marker and waits for it").at("ib_drain_sq")
        }
        ResetsQp => closer("resets the QP, and waits neither for a drain nor for commands")
            .at("isert_wait_conn")
            .faulty(),
        DrainsReceives => closer("posts a receive marker and waits for it").at("ib_drain_rq"),
        DropsUnsolicited => match session.has_command_in(Work::AwaitsData) {
            true if model.has(Fault::UnsolicitedWriteKept) => {
                closer("keeps the write that awaits data, and waits for all commands").faulty()
            }
            true => closer("drops the write that awaits data, and waits for all commands"),
            false => closer("waits for all commands"),
        }
        .at("isert_wait_conn"),
        SeesCommandsGone => closer("sees the last command released").at("target_wait_for_cmds"),
        Releases => closer("queues the release work, and frees what commands remain")
            .at("iscsit_release_commands_from_conn"),
        EndsSession => {
            closer("frees the session, and signals session_wait_comp").at("iscsit_close_connection")
        }
    }
}
