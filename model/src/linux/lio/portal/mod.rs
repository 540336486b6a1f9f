//! A portal of LIO over TCP: its login thread and timer, the login semaphore of each portal group that uses it,
//! and administrators who disable a group or take the portal from it.
//!
//! Left out: the exit of the thread with the portal's last user, and what a login does to a session.

pub(crate) mod probes;

use super::places;
use crate::check::{Completion, Deed, Liveness, Outside, Place, Thread, Threads, Wait};
use crate::linux::Fault;
use crate::linux::budget::{has_left, spend};
use crate::linux::probed::Kernel;

pub(crate) static PLACES: [&Place; 2] = [&places::PORTAL, &places::SEMAPHORE];

const THREAD: &str = "iscsi_np";
const ADMINISTRATOR: &str = "administrator";

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    acts_left: Option<u8>,
    groups: Vec<Group>,
    thread: Stage,
    is_signalled: bool,
    is_timer_running: bool,
    /// `np_reset_count` and `np_restart_comp`.
    resets: u8,
    restart: Completion,
}

/// Where the login thread is. A login has its group, and says whether its first request is its last.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Stage {
    #[default]
    Accepting,
    AwaitsSemaphore(usize, bool),
    Negotiating(usize, bool),
    Restarting,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
struct Group {
    is_semaphore_taken: bool,
    /// The login that has the semaphore is between two requests.
    is_paused: bool,
    /// The references of logins to this group's use of the portal.
    references: u8,
    takes_no_login: bool,
}

type Model = Threads<State>;

/// Two groups share the portal. A login and an act of an administrator each count.
pub(crate) fn model(acts: u8, kernel: Kernel) -> Model {
    build(2, Some(acts), kernel.clone())
        .with_simpler(move || vec![build(2, Some(acts), kernel.clone()).prompt()])
}

fn build(groups: usize, acts: Option<u8>, kernel: Kernel) -> Model {
    let start =
        State { acts_left: acts, groups: vec![Group::default(); groups], ..State::default() };
    let mut threads = between_logins();
    for group in 0..groups {
        let own = [
            first_request(group, acts.is_none()),
            later_requests(group, &kernel),
            administrator(group),
        ];
        threads.extend(own.into_iter().flatten().map(|thread| thread.about(group)));
    }
    let is_paused = |it: &State| it.groups.iter().any(|group| group.is_paused);
    Threads::new(start, threads.into_iter().map(Thread::repeating).collect())
        .eventually(Liveness::<Model>::single(
            "progress-isolation",
            "the portal's thread comes back to accept",
            |_, it, _| it.shared.thread != Stage::Accepting,
        ))
        .eventually(Liveness::<Model>::single(
            "progress-administrator",
            "every act of an administrator ends",
            |model, it, _| model.is_running(it, ADMINISTRATOR),
        ))
        .eventually(Liveness::<Model>::single(
            "progress-isolation",
            "a silent login gives the semaphore back",
            |_, it, _| it.shared.groups.iter().any(|group| group.is_paused),
        ))
        .with_bystanders(|it| {
            let wait =
                Wait::new(THREAD, "the semaphore, which a silent login has").at(&places::SEMAPHORE);
            Vec::from_iter(matches!(it.thread, Stage::AwaitsSemaphore(..)).then_some(wait))
        })
        .with_causes(move |it| kernel.names_of(is_paused(it).then_some(Fault::LoginHoldsPortal)))
}

fn between_logins() -> Vec<Thread<State>> {
    let is_restarting = |it: &State| it.thread == Stage::Restarting;
    vec![
        Thread::when(THREAD, |it: &State| it.thread == Stage::Accepting && it.is_signalled)
            .does("is signalled out of accept", |it| it.thread = Stage::Restarting),
        Thread::when(THREAD, move |it: &State| is_restarting(it) && it.resets > 0)
            .does("wakes an administrator who has reset it", |it| {
                it.resets -= 1;
                it.restart.wake_one();
            })
            .shown_as("wake"),
        Thread::when(THREAD, move |it: &State| is_restarting(it) && it.resets == 0)
            .does("goes back to accept", |it| {
                (it.thread, it.is_signalled) = (Stage::Accepting, false)
            }),
        Thread::when("login timer", |it: &State| {
            it.is_timer_running && matches!(it.thread, Stage::AwaitsSemaphore(..))
        })
        .does("signals the portal's thread", |it| {
            (it.is_timer_running, it.is_signalled) = (false, true)
        })
        .slowly(),
    ]
}

fn end_login(it: &mut State, group: usize) {
    let own = &mut it.groups[group];
    (own.is_semaphore_taken, own.is_paused) = (false, false);
    own.references -= 1;
}

fn restart(it: &mut State) {
    (it.thread, it.is_timer_running) = (Stage::Restarting, false);
}

fn first_request(group: usize, is_recorded: bool) -> Vec<Thread<State>> {
    let accept = |text, is_final| {
        // A recording shows a login only once it asks for the semaphore, by when much may have changed.
        let is_let_in =
            move |it: &State| is_recorded || !it.is_signalled && !it.groups[group].takes_no_login;
        Thread::may(THREAD, move |it: &State| {
            it.thread == Stage::Accepting && has_left(it.acts_left) && is_let_in(it)
        })
        .does(text, move |it| {
            spend(&mut it.acts_left);
            (it.thread, it.is_timer_running) = (Stage::AwaitsSemaphore(group, is_final), true);
            it.groups[group].references += 1;
        })
        .at("iscsit_access_np")
        .shown_as("access")
        .outside(move |_| Outside::Deed(Deed::BeginsLogin { is_elsewhere: group > 0, is_final }))
    };
    let awaits =
        move |it: &State| matches!(it.thread, Stage::AwaitsSemaphore(own, _) if own == group);
    let is_turned_away = move |it: &State| it.is_signalled || it.groups[group].takes_no_login;
    // In a recording, a login at another portal may have the semaphore.
    let in_time = |thread: Thread<State>| if is_recorded { thread.slowly() } else { thread };
    vec![
        accept("takes a login of several requests to group {}", false),
        accept("takes a login of one request to group {}", true),
        in_time(
            Thread::when(THREAD, move |it: &State| {
                awaits(it) && !it.groups[group].is_semaphore_taken
            })
            .does("takes the semaphore of group {}", move |it| {
                it.groups[group].is_semaphore_taken = true;
                it.thread =
                    Stage::Negotiating(group, it.thread == Stage::AwaitsSemaphore(group, true));
            })
            .shown_as("admitted"),
        ),
        in_time(
            Thread::when(THREAD, move |it: &State| awaits(it) && is_turned_away(it))
                .does("refuses the login that waits for group {}", move |it| {
                    it.groups[group].references -= 1;
                    restart(it);
                })
                .shown_as("turned-away"),
        ),
        // It may have an old session to wait for.
        Thread::when(THREAD, move |it: &State| it.thread == Stage::Negotiating(group, true))
            .does("ends the login, and gives the semaphore of group {} back", move |it| {
                end_login(it, group);
                restart(it);
            })
            .shown_as("ends-at-once")
            .slowly(),
        Thread::when(THREAD, move |it: &State| it.thread == Stage::Negotiating(group, false)).does(
            "answers the first request, and leaves the semaphore of group {} with the login",
            move |it| {
                it.groups[group].is_paused = true;
                restart(it);
            },
        ),
    ]
}

fn later_requests(group: usize, kernel: &Kernel) -> Vec<Thread<State>> {
    let stops_timer = kernel.has(Fault::LoginTimerCancelled);
    let is_paused = move |it: &State| it.groups[group].is_paused;
    let mut threads = vec![
        Thread::may("login worker", is_paused)
            .does(
                "ends the login to group {}, which its initiator has finished or given up",
                move |it| {
                    end_login(it, group);
                    it.is_timer_running &= !stops_timer;
                },
            )
            .shown_as("ends-later")
            .faulty_if(move |it| stops_timer && it.is_timer_running)
            .outside(move |_| Outside::Deed(Deed::GivesUpLogin { is_elsewhere: group > 0 })),
    ];
    if !kernel.has(Fault::LoginHoldsPortal) {
        let drop = Thread::when("login's own timer", is_paused)
            .does("ends the silent login to group {}", move |it| end_login(it, group));
        threads.push(drop.shown_as("ends-later").slowly());
    }
    threads
}

fn administrator(group: usize) -> Vec<Thread<State>> {
    let reset = |text, cue, action| {
        let is_possible = move |it: &State| {
            it.acts_left.is_none() || has_left(it.acts_left) && !it.groups[group].takes_no_login
        };
        Thread::may(ADMINISTRATOR, is_possible)
            .called(move |_| format!("{ADMINISTRATOR} {}", group + 1))
            .does(text, move |it| {
                spend(&mut it.acts_left);
                (it.groups[group].takes_no_login, it.is_signalled) = (true, true);
                it.resets += 1;
            })
            .at("iscsit_reset_np_thread")
            .shown_as(cue)
            .outside(move |_| Outside::Deed(Deed::Administers(action)))
            .takes(
                "the thread's word that it has restarted",
                |it| it.restart.is_done(),
                |it| it.restart.take(),
            )
            .asleep_in(&places::PORTAL)
    };
    let disable = reset("disables group {}, and signals the portal's thread", "disable", "disable")
        .shown_as("reset");
    let remove =
        reset("takes the portal from group {}, and signals its thread", "remove", "remove-portal")
            .awaits("the end of each login by that portal", move |it| {
                it.groups[group].references == 0
            })
            .asleep_in(&places::PORTAL)
            .shown_as("reset");
    vec![disable, remove]
}
