//! Those who end a session from outside: a login that replaces it, and the administrator.

use super::super::places;
use super::state::{State, Stopper};
use crate::check::{Deed, Outside, Thread};
use crate::linux::Fault;
use crate::linux::budget::{has_left, spend};
use crate::linux::probed::Kernel;

pub(super) fn threads(kernel: &Kernel) -> Vec<Thread<State>> {
    vec![log_in(kernel), drop_session(kernel), remove_group(kernel)]
}

/// Adds `iscsit_stop_session`, and the end of the caller's use of the session.
pub(super) fn stop(thread: Thread<State>, by: Stopper, kernel: &Kernel) -> Thread<State> {
    let closes_orphan = !kernel.has(Fault::FailedSessionKept);
    let [for_connection, for_session] = match by {
        Stopper::Login => &places::LOGIN_STOPS,
        Stopper::Logout => &places::LOGOUT_STOPS,
        Stopper::Dropper | Stopper::Disabler => &places::ADMINISTRATOR_STOPS,
    };
    let is_its = move |it: &State| by == Stopper::Logout || it.marker == Some(by);
    let uses_connection = move |it: &State| it.uses_connection[by as usize];
    thread
        .does("begins to stop the session", move |it| {
            it.uses_connection[by as usize] = !it.is_connection_unlisted;
            it.connection_users += u8::from(!it.is_connection_unlisted);
        })
        .only_if(is_its)
        .at("iscsit_stop_session")
        .shown_as("stop")
        .does("signals the connection, unless it is ending", move |it| it.tell_connection(by))
        .only_if(uses_connection)
        .at("iscsit_cause_connection_reinstatement")
        .takes("the closer's word", |it| it.is_sleeper_woken, |it| it.sleeper = None)
        .only_if(move |it| it.sleeper == Some(by))
        .asleep_in(for_connection)
        .held_by("closer")
        .does("lets go of the connection", move |it| {
            it.uses_connection[by as usize] = false;
            it.connection_users -= 1;
        })
        .only_if(uses_connection)
        .takes("the wake-up at the session's end", |it| it.end.is_done(), |it| it.end.take())
        .only_if(move |it| is_its(it) && !it.is_connection_freed)
        .asleep_in(for_session)
        .held_by_whoever(|it| (!it.is_closing).then(|| "closer".into()))
        .does("lets go of the session", move |it| {
            it.users -= 1;
            it.has_marker_let_go |= it.marker == Some(by);
        })
        .only_if(is_its)
        .shown_as("stopped")
        .faulty_if(move |it| it.is_marked_late && !closes_orphan)
        .does("closes the session, which had no connection to do so", |it| it.is_closing = true)
        .only_if(move |it| closes_orphan && it.is_marked_late && it.marker == Some(by))
        .shown_as("close-session")
}

/// Begins a thread that marks the session as its own to end, unless it bears a mark already.
fn marker(
    name: &'static str,
    text: &'static str,
    by: Stopper,
    is_possible: fn(&State) -> bool,
    effect: fn(&mut State),
) -> Thread<State> {
    // A recording shows only those who do mark it.
    let may_begin = move |it: &State| {
        has_left(it.mishaps_left)
            && is_possible(it)
            && (it.mishaps_left.is_some() || !it.is_marked())
    };
    let begin = move |it: &mut State| {
        spend(&mut it.mishaps_left);
        effect(it);
        if !it.is_marked() {
            it.mark(by);
        }
    };
    Thread::may(name, may_begin).about(by as usize).does(text, begin).shown_as("mark")
}

fn log_in(kernel: &Kernel) -> Thread<State> {
    let passes_over = kernel.has(Fault::LoginOvertakesClose);
    let is_let_in = |it: &State| !it.is_group_disabled && !it.is_acl_removed;
    let thread = marker(
        "new login",
        "looks for a session of its ISID that nobody is ending",
        Stopper::Login,
        is_let_in,
        |_| {},
    )
    .at("iscsi_check_for_session_reinstatement")
    .faulty_if(move |it| passes_over && it.is_marked())
    .outside(|_| Outside::Deed(Deed::Reinstates));
    stop(thread, Stopper::Login, kernel)
        .awaits("the close of the old connection", |it| it.is_connection_freed)
        .only_if(move |it| !passes_over && !it.is_connection_freed)
        .held_by("closer")
        .does("is answered", |it| it.note_answer(Stopper::Login))
}

fn administers(action: &'static str) -> impl Fn(&State) -> Outside {
    move |_| Outside::Deed(Deed::Administers(action))
}

/// The administrator does one thing in a run.
fn is_idle(it: &State) -> bool {
    !it.has_administrator
}

fn drop_session(kernel: &Kernel) -> Thread<State> {
    let begin = |it: &mut State| it.has_administrator = true;
    let thread =
        marker("administrator", "drops the ACL's sessions", Stopper::Dropper, is_idle, begin)
            .at("lio_tpg_close_session")
            .outside(administers("drop-session"));
    stop(thread, Stopper::Dropper, kernel)
}

/// A recording shows this as a drop of the session, and then the end of the removal.
pub(super) fn remove_acl(kernel: &Kernel) -> Thread<State> {
    let begin = |it: &mut State| (it.has_administrator, it.is_acl_removed) = (true, true);
    let thread = marker("administrator", "removes the ACL", Stopper::Dropper, is_idle, begin)
        .at("core_tpg_del_initiator_node_acl")
        .outside(administers("remove-acl"));
    await_acl(stop(thread, Stopper::Dropper, kernel))
}

fn await_acl(thread: Thread<State>) -> Thread<State> {
    thread
        .awaits("the ACL's last reference", |it| it.is_freed)
        .asleep_in(&places::ACL)
        .shown_as("acl-removed")
}

/// The same wait, for a recording.
pub(super) fn end_of_acl() -> Thread<State> {
    let thread =
        Thread::optional("administrator").does("waits for the ACL", |_| {}).shown_as("await-acl");
    await_acl(thread)
}

/// The session is taken to have an ACL that the target has made up, whose removal waits for nothing.
fn remove_group(kernel: &Kernel) -> Thread<State> {
    let frees_early = kernel.has(Fault::GroupFreedUnderSession);
    let begin = |it: &mut State| (it.has_administrator, it.is_group_disabled) = (true, true);
    let thread =
        marker("administrator", "disables the portal group", Stopper::Disabler, is_idle, begin)
            .at("iscsit_release_sessions_for_tpg")
            .outside(administers("remove-portal-group"));
    let is_bounded = |it: &State| it.mishaps_left.is_some();
    stop(thread, Stopper::Disabler, kernel)
        .awaits("the end of the group's last session", |it| it.is_freed)
        .only_if(move |it| is_bounded(it) && !frees_early)
        .does("frees the portal group", |it| it.is_group_freed = true)
        .only_if(is_bounded)
        .at("iscsit_tpg_del_portal_group")
        .faulty_if(|it| !it.is_freed)
}
