//! One thread of a model, written line by line.

use crate::check::{Outside, Place};

/// Something that is worked out from the shared state.
pub(super) type Look<S, T> = Box<dyn Fn(&S) -> T + Send + Sync>;

/// A function of the shared state, as the methods of [`Thread`] take it.
pub trait Reads<S, T>: Fn(&S) -> T + Send + Sync + 'static {}
impl<S, T, F: Fn(&S) -> T + Send + Sync + 'static> Reads<S, T> for F {}

/// A change of the shared state.
pub trait Changes<S>: Fn(&mut S) + Send + Sync + 'static {}
impl<S, F: Fn(&mut S) + Send + Sync + 'static> Changes<S> for F {}

/// A list of lines, each of which is atomic.
///
/// [`does`](Self::does), [`awaits`](Self::awaits), [`takes`](Self::takes), [`joins`](Self::joins) and
/// [`needs`](Self::needs) each add a line. The methods below them say more of the last line.
/// In a line's text, `{}` stands for the number of the object that it is about, counted from 1.
pub struct Thread<S> {
    pub(super) name: &'static str,
    pub(super) actor: Option<Look<S, String>>,
    pub(super) object: usize,
    pub(super) is_optional: bool,
    pub(super) repeats: bool,
    pub(super) may_begin: Look<S, bool>,
    pub(super) lines: Vec<Line<S>>,
}

pub(super) struct Line<S> {
    pub text: &'static str,
    pub effect: Box<dyn Fn(&mut S) + Send + Sync>,
    pub sleep: Option<Sleep<S>>,
    pub needs: Option<Look<S, bool>>,
    pub condition: Option<Look<S, bool>>,
    pub ends_thread: Option<Look<S, bool>>,
    pub function: Option<&'static str>,
    pub probe: Option<&'static str>,
    pub is_slow: bool,
    pub is_independent: bool,
    pub is_faulty: Option<Look<S, bool>>,
    pub outside: Option<Look<S, Outside>>,
}

pub(super) struct Sleep<S> {
    pub is_over: Look<S, bool>,
    pub holder: Look<S, Option<String>>,
    pub place: Option<&'static Place>,
    /// Other threads of the model stand for what the same kernel thread does meanwhile.
    pub is_join: bool,
}

impl<S: 'static> Thread<S> {
    /// A thread that is sure to begin if `is_due` stays true, such as queued work.
    pub fn when(name: &'static str, is_due: impl Reads<S, bool>) -> Self {
        Self {
            name,
            actor: None,
            object: 0,
            is_optional: false,
            repeats: false,
            may_begin: Box::new(is_due),
            lines: Vec::new(),
        }
    }

    /// A thread that may begin while `is_possible`, or never, such as a peer's request.
    pub fn may(name: &'static str, is_possible: impl Reads<S, bool>) -> Self {
        Self { is_optional: true, ..Self::when(name, is_possible) }
    }

    /// A thread that may begin at any time, or never, such as an administrator's command.
    pub fn optional(name: &'static str) -> Self {
        Self::may(name, |_| true)
    }

    /// Lets it begin again once it has ended. Without this, it runs once.
    pub fn repeating(self) -> Self {
        Self { repeats: true, ..self }
    }

    /// Says which of several like objects it is about.
    pub fn about(self, object: usize) -> Self {
        Self { object, ..self }
    }

    /// Names it in a trace, where that depends on the state.
    pub fn called(self, actor: impl Reads<S, String>) -> Self {
        Self { actor: Some(Box::new(actor)), ..self }
    }

    /// Adds a step. `text` continues a sentence that begins with the thread's name.
    pub fn does(mut self, text: &'static str, effect: impl Changes<S>) -> Self {
        self.lines.push(Line {
            text,
            effect: Box::new(effect),
            sleep: None,
            needs: None,
            condition: None,
            ends_thread: None,
            function: None,
            probe: None,
            is_slow: false,
            is_independent: false,
            is_faulty: None,
            outside: None,
        });
        self
    }

    /// Adds a sleep until `is_over`.
    pub fn awaits(self, what: &'static str, is_over: impl Reads<S, bool>) -> Self {
        self.takes(what, is_over, |_| {})
    }

    /// Adds a sleep that ends in one step with its `effect`, as the taking of a lock does.
    pub fn takes(
        self,
        what: &'static str,
        is_free: impl Reads<S, bool>,
        effect: impl Changes<S>,
    ) -> Self {
        let (is_over, holder) = (Box::new(is_free), Box::new(|_: &S| None));
        let sleep = Sleep { is_over, holder, place: None, is_join: false };
        self.does(what, effect).with(|line| line.sleep = Some(sleep))
    }

    /// Adds a step that comes once other threads of the model have done this thread's work, as one for
    /// each item of a list does. A trace gives their waits, and none of this thread.
    pub fn joins(self, text: &'static str, is_done: impl Reads<S, bool>) -> Self {
        self.awaits(text, is_done).with_sleep(|sleep| sleep.is_join = true).at_once()
    }

    /// Adds a step that is a use after free unless `is_alive`.
    pub fn needs(self, text: &'static str, is_alive: impl Reads<S, bool>) -> Self {
        self.does(text, |_| {}).with(|line| line.needs = Some(Box::new(is_alive)))
    }

    /// Names the thread that would have to end this sleep.
    pub fn held_by(self, holder: &'static str) -> Self {
        self.held_by_whoever(move |_| Some(holder.to_owned()))
    }

    /// The same, where that depends on the state.
    pub fn held_by_whoever(self, holder: impl Reads<S, Option<String>>) -> Self {
        self.with_sleep(|sleep| sleep.holder = Box::new(holder))
    }

    /// Says where a stack shows this sleep.
    pub fn asleep_in(self, place: &'static Place) -> Self {
        self.with_sleep(|sleep| sleep.place = Some(place)).at(place.functions[0])
    }

    /// Skips the line unless this holds when the thread comes to it. It is not for a first line.
    pub fn only_if(self, condition: impl Reads<S, bool>) -> Self {
        assert!(self.lines.len() > 1, "the first line's condition is that of its thread");
        self.with(|line| line.condition = Some(Box::new(condition)))
    }

    /// Ends the thread if this holds just after the line.
    pub fn returning_if(self, condition: impl Reads<S, bool>) -> Self {
        self.with(|line| line.ends_thread = Some(Box::new(condition)))
    }

    /// Names the kernel function, for the trace.
    pub fn at(self, function: &'static str) -> Self {
        self.with(|line| line.function = Some(function))
    }

    /// Says as which [`Cue`](super::Cue) a running kernel shows the line.
    pub fn shown_as(self, probe: &'static str) -> Self {
        self.with(|line| line.probe = Some(probe))
    }

    /// Says that the line waits for a timer, a peer or a disk. A kernel may be quiet before it.
    pub fn slowly(self) -> Self {
        self.with(|line| line.is_slow = true)
    }

    /// Says that the line can only let others go on, and that nothing can take it away or change what it does.
    /// A [`reduced`](super::Threads::reduced) model then tries no other order of it.
    pub fn at_once(self) -> Self {
        self.with(|line| line.is_independent = true)
    }

    /// Marks the line as a fault's doing, where this holds before it.
    pub fn faulty_if(self, condition: impl Reads<S, bool>) -> Self {
        self.with(|line| line.is_faulty = Some(Box::new(condition)))
    }

    /// Says what a tester has to do for the line, given the state before it.
    pub fn outside(self, outside: impl Reads<S, Outside>) -> Self {
        self.with(|line| line.outside = Some(Box::new(outside)))
    }

    fn with(mut self, change: impl FnOnce(&mut Line<S>)) -> Self {
        change(self.lines.last_mut().expect("the thread has a line"));
        self
    }

    fn with_sleep(self, change: impl FnOnce(&mut Sleep<S>)) -> Self {
        self.with(|line| change(line.sleep.as_mut().expect("the last line is a sleep")))
    }
}
