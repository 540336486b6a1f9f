//! The connection's own threads: its logout, its close, and the end of its session.

use super::super::places;
use super::state::{Logout, State, Stopper};
use super::stoppers::stop;
use crate::check::{Deed, Outside, Thread};
use crate::linux::Fault;
use crate::linux::budget::{has_left, spend};
use crate::linux::probed::Kernel;

fn is_receiving(it: &State) -> bool {
    !it.has_closer && !it.is_link_down && it.logout.is_none()
}

pub(super) fn write() -> [Thread<State>; 2] {
    [
        Thread::may("initiator", |it: &State| is_receiving(it) && !it.is_signalled)
            .does("sends a write, which goes to the disk", |it| it.has_write_at_disk = true)
            .outside(|_| Outside::Deed(Deed::Writes { session: 0, task: 0, has_data: true })),
        Thread::when("disk", |it: &State| it.has_write_at_disk)
            .does("answers", |it| it.has_write_at_disk = false)
            .slowly()
            .outside(|_| Outside::Deed(Deed::DiskAnswers)),
    ]
}

pub(super) fn logouts() -> [Thread<State>; 2] {
    let log_out = |text, logout, cue| {
        let is_whole = logout == Logout::OfSession;
        Thread::may("initiator", move |it: &State| is_receiving(it) && has_left(it.mishaps_left))
            .does(text, move |it| {
                spend(&mut it.mishaps_left);
                (it.logout, it.has_logout_counts) = (Some(logout), true);
                it.connection_users += 1;
                it.users += u8::from(is_whole);
                it.is_logged_out |= is_whole;
            })
            .shown_as(cue)
            .outside(move |_| Outside::Deed(Deed::LogsOut { is_whole }))
    };
    [
        log_out("asks to log the session out", Logout::OfSession, "log-out-session"),
        log_out("asks to log the connection out", Logout::OfConnection, "log-out-connection"),
    ]
}

pub(super) fn threads(kernel: &Kernel) -> Vec<Thread<State>> {
    vec![
        // An initiator that has logged out closes its connection as a matter of course.
        Thread::may("link", |it: &State| {
            !it.has_closer && (it.logout.is_some() || has_left(it.mishaps_left))
        })
        .does("loses the connection", |it| {
            if it.logout.is_none() {
                spend(&mut it.mishaps_left);
            }
            it.is_link_down = true;
        })
        .outside(|_| Outside::Deed(Deed::Closes { session: 0 })),
        answer_logout(kernel),
        close(kernel),
        Thread::when("Time2Retain timer", |it: &State| it.is_timer_running && !it.is_reinstated)
            .does("runs out", |it| (it.is_timer_running, it.is_closing) = (false, true))
            .at("iscsit_handle_time2retain_timeout")
            .shown_as("close-session")
            .slowly(),
        // Whoever has called `iscsit_close_session` goes on here.
        Thread::when("closer", |it: &State| it.is_closing)
            .awaits("the session's other users to let go", |it| it.users == 0)
            .asleep_in(&places::USERS)
            .held_by_whoever(|it| {
                Some(String::from(match it.marker.filter(|_| !it.has_marker_let_go) {
                    Some(Stopper::Login) => "new login",
                    Some(_) => "administrator",
                    None => "iscsi_ttx",
                }))
            })
            .needs("takes the session off its portal group", |it| !it.is_group_freed)
            .at("transport_deregister_session")
            .shown_as("deregister")
            .does("frees the session, and lets go of its ACL", |it| it.is_freed = true),
    ]
}

fn answer_logout(kernel: &Kernel) -> Thread<State> {
    let answers_early = kernel.has(Fault::LogoutAnsweredEarly);
    let marks_late = kernel.has(Fault::CloseOvertakesLogout);
    let is_whole = |it: &State| it.logout == Some(Logout::OfSession);
    let is_due = move |it: &State| {
        it.logout.is_some() && !it.is_sender_claimed && (answers_early || !it.has_write_at_disk)
    };
    let thread = Thread::when("iscsi_ttx", is_due)
        .about(Stopper::Logout as usize)
        .does("sends the Logout Response", |it| it.note_answer(Stopper::Logout))
        .slowly()
        .faulty_if(move |it| answers_early && it.has_write_at_disk)
        .does("goes on from the response, unless a closer has claimed it", |_| {})
        .at("iscsit_logout_post_handler")
        .shown_as("logged-out")
        .returning_if(|it| it.is_sender_claimed)
        .does("takes over the logout's usage counts", move |it| {
            if !std::mem::replace(&mut it.is_sender_claimed, true) {
                it.has_logout_counts = false;
                it.is_to_close |= is_whole(it) && !marks_late;
                it.connection_users -= u8::from(is_whole(it));
                it.is_handling_logout = true;
            }
        })
        .faulty_if(move |it| marks_late && is_whole(it))
        .returning_if(|it| !it.is_handling_logout)
        .does("marks the session as to be closed", |it| it.is_to_close = true)
        .only_if(is_whole)
        .does("signals the connection", |it| it.tell_connection(Stopper::Logout))
        .only_if(move |it| !is_whole(it))
        .at("iscsit_cause_connection_reinstatement")
        .takes("the closer's word", |it| it.is_sleeper_woken, |it| it.sleeper = None)
        .only_if(move |it| !is_whole(it) && it.sleeper == Some(Stopper::Logout))
        .asleep_in(&places::LOGOUT_STOPS[0])
        .held_by("closer")
        .does("lets go of the connection that it has logged out", |it| it.connection_users -= 1)
        .only_if(move |it| !is_whole(it))
        .returning_if(|_| true);
    stop(thread, Stopper::Logout, kernel)
}

fn close(kernel: &Kernel) -> Thread<State> {
    let wakes_one = kernel.has(Fault::SessionEndedTwice);
    let give_back_counts = |it: &mut State| {
        if std::mem::take(&mut it.has_logout_counts) {
            it.connection_users -= 1;
            it.users -= u8::from(it.logout == Some(Logout::OfSession));
            (it.is_reinstated, it.falls_back) = (false, true);
        }
        it.is_connection_unlisted = true;
    };
    let leave_session = |it: &mut State| {
        it.is_connection_freed = true;
        it.falls_back |= it.logout.is_none();
        it.closer_ends_session = it.is_to_close || it.falls_back && !it.is_reinstated;
        it.is_timer_running = !it.closer_ends_session && !it.is_logged_out && !it.is_group_disabled;
    };
    Thread::when("closer", |it: &State| it.is_link_down || it.is_signalled)
        .does("notes that the connection is exiting", |it| {
            (it.has_closer, it.is_told) = (true, true)
        })
        .at("iscsit_take_action_for_connection_exit")
        .does("begins the close", |_| {})
        .at("iscsit_close_connection")
        .shown_as("close")
        .does("stops the connection's other thread", |it| it.is_sender_claimed = true)
        .awaits("the release of the connection's commands", |it| !it.has_write_at_disk)
        .asleep_in(&places::ALL_COMMANDS)
        .shown_as("all-released")
        .slowly()
        .does("takes the connection off its session", give_back_counts)
        .does("wakes the thread that signalled it", |it| it.is_sleeper_woken = true)
        .only_if(|it| it.sleeper.is_some())
        .shown_as("wake-sleeper")
        .awaits("that thread's answer", |it| it.sleeper.is_none())
        .only_if(|it| it.is_sleeper_woken)
        .awaits("the connection's other users to let go", |it| it.connection_users == 0)
        .asleep_in(&places::USERS)
        .does("frees the connection", |_| {})
        .at("iscsit_free_conn")
        .shown_as("free-connection")
        .does("counts the connection out of its session", leave_session)
        .returning_if(|it| !it.closer_ends_session)
        .does("wakes those who wait for the session", move |it| {
            if wakes_one { it.end.wake_one() } else { it.end.wake_all() }
        })
        .shown_as("wake-stoppers")
        .faulty_if(move |_| wakes_one)
        .does("begins to close the session", |it| it.is_closing = true)
        .at("iscsit_close_session")
        .shown_as("close-session")
}
