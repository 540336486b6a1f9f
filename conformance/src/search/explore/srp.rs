//! Exploration over SRP: random lives of channels, steered toward moves that have not yet followed each other.

use std::time::{Duration, Instant};

use fastrand::Rng;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::moves::Latitude;
use super::subject::{Conversation, Subject, Walker};
use super::trial::{Trial, Went};
use crate::case::{Close, Closing, Io, Load, Login, Logout, Name, Ping, Step, Tmf, TmfFunction};
use crate::engine::record::Record;
use crate::engine::{Deadlines, Halt};
use crate::players::initiator::Hazard;
use crate::players::srp::{Player, Tester};

/// Each channel takes queue pairs and buffers at both ends, so a walk opens no more than this.
const MOST_CHANNELS: usize = 6;
const LENGTHS: [u16; 3] = [1, 8, 160];

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Move {
    Ping,
    Read,
    Write,
    /// More commands than the usual credit.
    Load,
    AbortTask,
    AbortTaskSet,
    ClearTaskSet,
    LunReset,
    /// Another channel of the same ports, beside this one or in its place.
    Join,
    Replace,
    /// An unrelated initiator logs in.
    Bystander,
    Logout,
    Disconnect,
    Reset,
    Silence,
}

struct Channel {
    name: Name,
    /// The index of the first channel of its initiator port.
    port: usize,
    is_open: bool,
    last_move: Option<Move>,
    last_task: Option<Name>,
}

pub(super) struct SrpWalker {
    moves: Vec<Move>,
    latitude: Latitude,
    /// Each move that was made, with the one before it on its channel.
    made: FxHashSet<(Option<Move>, Move)>,
    rng: Rng,
}

impl Move {
    const ALL: [Self; 15] = {
        use Move::*;
        [
            Ping,
            Read,
            Write,
            Load,
            AbortTask,
            AbortTaskSet,
            ClearTaskSet,
            LunReset,
            Join,
            Replace,
            Bystander,
            Logout,
            Disconnect,
            Reset,
            Silence,
        ]
    };

    fn ends_channel(self) -> bool {
        matches!(
            self,
            Self::Replace | Self::Logout | Self::Disconnect | Self::Reset | Self::Silence
        )
    }

    fn logs_in(self) -> bool {
        matches!(self, Self::Join | Self::Replace | Self::Bystander)
    }
}

impl SrpWalker {
    pub fn new(latitude: Latitude, rng: Rng) -> Self {
        let is_allowed = |it: &Move| latitude.writes || *it != Move::Write;
        let moves = Move::ALL.into_iter().filter(is_allowed).collect();
        Self { moves, latitude, made: FxHashSet::default(), rng }
    }

    /// The most novel of three random moves that are possible.
    fn choose(&mut self, channels: &[Channel]) -> Option<(usize, Move)> {
        let is_possible = |&(on, it): &(usize, Move)| match it.logs_in() {
            true => channels.len() < MOST_CHANNELS,
            false => channels[on].is_open,
        };
        let all = (0..channels.len()).flat_map(|on| self.moves.iter().map(move |&it| (on, it)));
        let possible: Vec<_> = all.filter(is_possible).collect();
        let drawn: Vec<_> = (0..3).filter_map(|_| self.rng.choice(&possible).copied()).collect();
        drawn.into_iter().min_by_key(|&(on, it)| self.made.contains(&(channels[on].last_move, it)))
    }

    fn step(&mut self, channels: &mut Vec<Channel>, index: usize, it: Move, number: usize) -> Step {
        let channel = &mut channels[index];
        self.made.insert((channel.last_move.replace(it), it));
        channel.is_open &= !it.ends_channel();

        let (on, port, background) = (Some(channel.name.clone()), channel.port, self.rng.bool());
        let blocks = self.rng.choice(LENGTHS);
        let manage = |on, function, task| Step::Tmf(Tmf { on, function, task, ..Tmf::default() });
        let close = |on, by| Step::Close(Close { on, by: Some(by) });
        match it {
            Move::Ping => Step::Ping(Ping { on, ..Ping::default() }),
            Move::Read | Move::Write => {
                channel.last_task = Some(format!("t{number}"));
                let name = channel.last_task.clone();
                let io = Io { on, name, blocks, background, ..Io::default() };
                if it == Move::Read { Step::Read(io) } else { Step::Write(io) }
            }
            Move::Load => {
                let (reads, count) = (!self.latitude.writes || self.rng.bool(), Some(160));
                Step::Load(Load { on, reads, count, background, ..Load::default() })
            }
            Move::AbortTask => manage(on, TmfFunction::AbortTask, channel.last_task.clone()),
            Move::AbortTaskSet => manage(on, TmfFunction::AbortTaskSet, None),
            Move::ClearTaskSet => manage(on, TmfFunction::ClearTaskSet, None),
            Move::LunReset => manage(on, TmfFunction::LunReset, None),
            Move::Join => open(channels, Some(port), Login { join: on, ..Login::default() }),
            Move::Replace => {
                channels.iter_mut().for_each(|other| other.is_open &= other.port != port);
                open(channels, Some(port), Login { isid_of: on, ..Login::default() })
            }
            Move::Bystander => open(channels, None, Login::default()),
            Move::Logout => Step::Logout(Logout { on, ..Logout::default() }),
            Move::Disconnect => close(on, Closing::Fin),
            Move::Reset => close(on, Closing::Rst),
            Move::Silence => close(on, Closing::Silence),
        }
    }

    /// How many moves have been made, and how many pairs of them, each with how many there are.
    fn counts(&self) -> [(usize, usize); 2] {
        let moves: FxHashSet<_> = self.made.iter().map(|&(_, it)| it).collect();
        let pairs = self.made.iter().filter(|(before, _)| before.is_some());
        let logins = self.moves.iter().filter(|it| it.logs_in()).count();
        let sequels = |it: &Move| if it.ends_channel() { logins } else { self.moves.len() };
        [(moves.len(), self.moves.len()), (pairs.count(), self.moves.iter().map(sequels).sum())]
    }
}

fn open(channels: &mut Vec<Channel>, port: Option<usize>, login: Login) -> Step {
    let (name, port) = (format!("c{}", channels.len()), port.unwrap_or(channels.len()));
    let step = Step::Login(Box::new(Login { name: Some(name.clone()), ..login }));
    channels.push(Channel { name, port, is_open: true, last_move: None, last_task: None });
    step
}

impl Walker<Tester> for SrpWalker {
    fn walk(&mut self, _: &Tester, trial: &mut Trial<Player<'_>>, end: Instant) {
        let mut channels = Vec::new();
        let mut went = trial.perform(&open(&mut channels, None, Login::default()));
        for number in 0..self.rng.usize(10..60) {
            let goes_on = went == Went::On && Instant::now() < end;
            let Some((index, it)) = self.choose(&channels).filter(|_| goes_on) else { break };
            went = trial.perform(&self.step(&mut channels, index, it, number));
        }
        if went == Went::On {
            trial.settle();
        }
    }

    fn coverage(&self) -> String {
        let [(moves, all_moves), (pairs, all_pairs)] = self.counts();
        format!("{moves} of {all_moves} moves and {pairs} of {all_pairs} pairs")
    }

    fn coverage_json(&self) -> Value {
        let [moves, pairs] =
            self.counts().map(|(covered, total)| json!({"covered": covered, "total": total}));
        json!({"moves": moves, "pairs": pairs})
    }
}

impl Subject for Tester {
    type Player<'a> = Player<'a>;

    fn converse(&self, deadlines: &Deadlines) -> Player<'_> {
        self.player(deadlines)
    }
}

impl Conversation for Player<'_> {
    fn perform(&mut self, step: &Step) -> Result<(), Halt> {
        self.perform(step)
    }

    fn settle(&mut self) -> Result<(), Halt> {
        self.settle()
    }

    fn probe(&mut self, limit: Duration) -> Result<(), Halt> {
        self.probe(limit)
    }

    fn turned_away(&self) -> Option<String> {
        self.was_turned_away().then(|| "SRP_LOGIN_REJ".into())
    }

    fn record(&self) -> &Record {
        &self.record
    }

    /// An SRP initiator can leave no login or task half done.
    fn hazards(&self) -> Vec<Hazard> {
        Vec::new()
    }

    fn reset_all(&mut self) {
        self.close_all(Closing::Rst);
    }
}
