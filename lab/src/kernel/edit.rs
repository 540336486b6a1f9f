//! A change to a kernel's source that holds none of the kernel's text.
//!
//! An edit names a file, a function and a call in it, or a struct, and gives lines of our own to put there. So it fits
//! every version that has those names.
//!
//! ```
//! use fabricheck_lab::{Edit, SourceFile};
//!
//! const KETTLE: SourceFile = SourceFile("drivers/tea/kettle.c");
//! const EDITS: &[Edit] = &[
//!     KETTLE.members("kettle", "bool is_empty;"),
//!     KETTLE.function("brew").call("pour").nth(2).after("$1->is_empty = true;"),
//!     KETTLE.function("brew").call("boil").replaced("boil_for($*, 5 * HZ)").if_present(),
//! ];
//! ```
//!
//! In the text of an edit at a call, `$0` is the whole call, `$*` all its arguments, and `$1` to `$9` each of them.
//! Our lines are indented by four spaces, from any margin, and come out with tabs.

use std::{collections::BTreeMap, fs, ops::Range, path::Path, process::Command};

use super::{
    code::{CallSite, Code, Statement},
    patch::{Change, Changed},
};
use crate::{Error, Result, error::Doing, tool};

/// A file, by its path from the top of the kernel's tree.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct SourceFile(pub &'static str);

/// A function that a file defines.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Function {
    file: SourceFile,
    name: &'static str,
}

/// The calls of one name within a function.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Call {
    caller: Function,
    name: &'static str,
    nth: Option<usize>,
}

/// Lines of our own, and where they go.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Edit {
    place: Place,
    text: &'static str,
    condition: Condition,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Place {
    Call(Call, AtCall),
    Function(Function, InFunction),
    Struct(SourceFile, &'static str),
    Includes(SourceFile),
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum AtCall {
    Before,
    After,
    Expression,
    Statement,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum InFunction {
    Above,
    Declarations,
    Start,
    End,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Condition {
    Always,
    Present,
    Has(Call, bool),
}

impl SourceFile {
    pub const fn function(self, name: &'static str) -> Function {
        Function { file: self, name }
    }

    /// Adds members at the end of `struct name`.
    pub const fn members(self, name: &'static str, members: &'static str) -> Edit {
        Edit::new(Place::Struct(self, name), members)
    }

    /// Adds a header, such as `linux/delay.h`, before the first that the file includes.
    pub const fn includes(self, header: &'static str) -> Edit {
        Edit::new(Place::Includes(self), header)
    }

    fn read(self, tree: &Path) -> Option<String> {
        fs::read_to_string(tree.join(self.0)).ok()
    }
}

impl Function {
    /// All its calls of `name`, which may be a macro or a member.
    pub const fn call(self, name: &'static str) -> Call {
        Call { caller: self, name, nth: None }
    }

    /// Puts definitions above the function and its comment.
    pub const fn preceded_by(self, definitions: &'static str) -> Edit {
        Edit::new(Place::Function(self, InFunction::Above), definitions)
    }

    /// Adds to its local variables.
    pub const fn declares(self, variables: &'static str) -> Edit {
        Edit::new(Place::Function(self, InFunction::Declarations), variables)
    }

    /// Puts statements right after its declarations.
    pub const fn begins_with(self, statements: &'static str) -> Edit {
        Edit::new(Place::Function(self, InFunction::Start), statements)
    }

    /// Puts statements at the end of its body, but before a last `return`.
    pub const fn ends_with(self, statements: &'static str) -> Edit {
        Edit::new(Place::Function(self, InFunction::End), statements)
    }
}

impl Call {
    /// Only one of the calls, counted from 1.
    pub const fn nth(self, nth: usize) -> Self {
        Self { nth: Some(nth), ..self }
    }

    /// Puts statements before the one that holds the call. For a call in a condition, that is the whole `if` or loop.
    pub const fn before(self, statements: &'static str) -> Edit {
        Edit::new(Place::Call(self, AtCall::Before), statements)
    }

    /// Puts statements after the one that holds the call.
    pub const fn after(self, statements: &'static str) -> Edit {
        Edit::new(Place::Call(self, AtCall::After), statements)
    }

    /// Puts an expression in place of the call.
    pub const fn replaced(self, expression: &'static str) -> Edit {
        Edit::new(Place::Call(self, AtCall::Expression), expression)
    }

    /// Puts statements in place of the one that holds the call.
    pub const fn rewritten(self, statements: &'static str) -> Edit {
        Edit::new(Place::Call(self, AtCall::Statement), statements)
    }

    /// Takes out the statement that holds the call.
    pub const fn dropped(self) -> Edit {
        self.rewritten("")
    }

    /// Which of the function's calls of that name are meant.
    fn indices(self, code: &Code) -> Option<Range<usize>> {
        let count = code.calls(self.name, code.function(self.caller.name)?.body.span).len();
        let indices = self.nth.map_or(0..count, |nth| nth.saturating_sub(1)..nth);
        (!indices.is_empty() && indices.end <= count).then_some(indices)
    }

    fn edit(self, code: &Code, index: usize, at: AtCall, text: &str) -> Option<String> {
        let body = code.function(self.caller.name)?.body;
        // It is gone if its statement held a later call too, and was dropped.
        let Some(call) = code.calls(self.name, body.span.clone()).into_iter().nth(index) else {
            return Some(code.text.into());
        };
        let [.., parent, statement] = body.path_to(call.span.start)[..] else { return None };
        if at != AtCall::Expression && !parent.is_block {
            return self.edit(&Code::new(&braced(code, parent, statement)), index, at, text);
        }
        let Range { start, end } = statement.span;
        let span = match at {
            AtCall::Expression => call.span.clone(),
            AtCall::Before => empty(code.with_comment(start)),
            AtCall::After if code.is_declaration(statement) => {
                empty(after_declarations(code, parent).max(code.next_line(end)))
            }
            AtCall::After => empty(code.next_line(end)),
            AtCall::Statement if text.is_empty() => code.with_comment(start)..code.next_line(end),
            AtCall::Statement => code.line_start(start)..code.next_line(end),
        };
        let text = match at {
            AtCall::Expression => soft_breaks(text.trim()),
            _ => indented(text, code.depth(start)),
        };
        Some(aligned(&splice(code, span, &with_arguments(&text, code, &call)?)))
    }
}

impl Edit {
    const fn new(place: Place, text: &'static str) -> Self {
        Self { place, text, condition: Condition::Always }
    }

    /// Leaves the edit out in a kernel that lacks its place.
    pub const fn if_present(self) -> Self {
        Self { condition: Condition::Present, ..self }
    }

    /// Makes the edit only in a kernel whose own source has this call.
    pub const fn only_with(self, call: Call) -> Self {
        Self { condition: Condition::Has(call, true), ..self }
    }

    /// Makes the edit only in a kernel whose own source lacks this call.
    pub const fn only_without(self, call: Call) -> Self {
        Self { condition: Condition::Has(call, false), ..self }
    }

    /// Whether some kernels are left without it.
    pub fn is_conditional(&self) -> bool {
        self.condition != Condition::Always
    }

    fn file(&self) -> SourceFile {
        match self.place {
            Place::Call(Call { caller: function, .. }, _) | Place::Function(function, _) => {
                function.file
            }
            Place::Struct(file, _) | Place::Includes(file) => file,
        }
    }

    fn suits(&self, tree: &Path) -> bool {
        let Condition::Has(call, wanted) = self.condition else { return true };
        let source = call.caller.file.read(tree).unwrap_or_default();
        call.indices(&Code::new(&source)).is_some() == wanted
    }

    /// `None` if the source lacks its place.
    fn apply(&self, source: &str) -> Option<String> {
        let code = Code::new(source);
        let (function, place) = match self.place {
            Place::Call(call, at) => {
                // From the last one back, so that calls in our own lines are not edited in turn.
                let edit =
                    |source: String, index| call.edit(&Code::new(&source), index, at, self.text);
                return call.indices(&code)?.rev().try_fold(source.to_owned(), edit);
            }
            Place::Struct(_, name) => {
                let end = code.line_start(code.members(name)?.span.end - 1);
                return Some(splice(&code, empty(end), &indented(self.text, 1)));
            }
            Place::Includes(_) => {
                let line = format!("#include <{}>\n", self.text);
                let first = source.find("\n#include")? + 1;
                return Some(splice(
                    &code,
                    empty(first),
                    if source.contains(&line) { "" } else { &line },
                ));
            }
            Place::Function(function, place) => (code.function(function.name)?, place),
        };
        let (body, lines) = (&function.body, indented(self.text, 1));
        let (at, lines) = match place {
            InFunction::Above => (function.start, indented(self.text, 0) + "\n"),
            InFunction::Declarations | InFunction::Start => {
                let at = after_declarations(&code, body);
                let has_gap = source[at..].starts_with('\n');
                let has_variables = at > code.next_line(body.span.start);
                let above = if place == InFunction::Start && has_variables { "\n" } else { "" };
                (at, format!("{above}{lines}{}", if has_gap { "" } else { "\n" }))
            }
            InFunction::End => {
                let last = body.parts.last().map(|it| it.span.start);
                let last = last.filter(|&start| code.word(start) == "return");
                (last.map_or(body.span.end - 1, |start| code.with_comment(start)), lines)
            }
        };
        Some(splice(&code, empty(at), &lines))
    }

    fn lack(&self) -> String {
        match self.place {
            Place::Call(Call { caller, name, nth: None }, _) => {
                format!("{} has no such call of {name}", caller.name)
            }
            Place::Call(Call { caller, name, nth: Some(nth) }, _) => {
                format!("{} has no call {nth} of {name}", caller.name)
            }
            Place::Function(function, _) => format!("there is no function {}", function.name),
            Place::Includes(_) => "nothing is included".into(),
            Place::Struct(_, name) => format!("there is no struct {name}"),
        }
    }
}

/// Edits that are made one after another, so that each sees the lines of those before it.
#[derive(Clone, Debug)]
pub struct Edits {
    /// How messages name them, such as "the fix hurry".
    pub name: String,
    pub edits: Vec<Edit>,
}

impl Edits {
    /// What they do to `tree`, as a unified diff for `patch -p1`. It is empty if none applies there.
    pub fn diff(&self, tree: &Path) -> Result<String> {
        let mut diff = String::new();
        for (file, content) in self.apply(tree)?.files {
            let edited = tempfile::NamedTempFile::new().doing("make a temporary file")?;
            fs::write(&edited, content.unwrap_or_default()).doing("write a temporary file")?;
            let [old, new] = ["a", "b"].map(|side| format!("{side}/{}", file.display()));
            let mut command = Command::new(tool::require("diff", "diffutils")?);
            command.args(["-u", "-p", "--label", &old, "--label", &new]);
            let output = tool::output(command.arg(tree.join(&file)).arg(edited.path()))?;
            if output.stdout.is_empty() {
                let fault = format!("has no diff: {}", String::from_utf8_lossy(&output.stderr));
                return Err(Error::Change { name: self.name(), fault });
            }
            diff += &format!("diff --git {old} {new}\n{}", String::from_utf8_lossy(&output.stdout));
        }
        Ok(diff)
    }
}

/// The same edits under another name are the same change.
impl std::hash::Hash for Edits {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.edits.hash(hasher);
    }
}

impl Change for Edits {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn apply(&self, tree: &Path) -> Result<Changed> {
        let mut files = BTreeMap::<SourceFile, String>::new();
        for edit in self.edits.iter().filter(|edit| edit.suits(tree)) {
            let file = edit.file();
            let source = files.get(&file).cloned().or_else(|| file.read(tree));
            match source.and_then(|source| edit.apply(&source)) {
                Some(edited) => drop(files.insert(file, edited)),
                None if edit.condition == Condition::Present => {}
                None => {
                    let fault = format!("does not fit this kernel: in {}, {}", file.0, edit.lack());
                    return Err(Error::Change { name: self.name(), fault });
                }
            }
        }
        files.retain(|file, edited| file.read(tree).as_ref() != Some(edited));
        let files = files.into_iter().map(|(file, text)| (file.0.into(), Some(text.into_bytes())));
        Ok(Changed { files: files.collect(), notes: Vec::new() })
    }
}

/// Stands for a line break within brackets, until the column of the bracket is known.
const SOFT_BREAK: &str = "\u{1}";
const TAB_WIDTH: usize = 8;

fn empty(at: usize) -> Range<usize> {
    at..at
}

fn splice(code: &Code, span: Range<usize>, text: &str) -> String {
    let (head, tail) = (&code.text[..span.start], &code.text[span.end..]);
    // A paragraph that is taken out leaves one blank line, and none at the edge of a block.
    match text.is_empty() {
        true if head.ends_with("\n\n")
            && tail.trim_start_matches('\t').starts_with(['\n', '}']) =>
        {
            [&head[..head.len() - 1], tail].concat()
        }
        true if head.ends_with("{\n") => [head, tail.trim_start_matches('\n')].concat(),
        _ => [head, text, tail].concat(),
    }
}

fn after_declarations(code: &Code, block: &Statement) -> usize {
    let last = block.parts.iter().take_while(|it| code.is_declaration(it)).last();
    code.next_line(last.map_or(block.span.start, |it| it.span.end))
}

/// The source with braces around `arm`, and around the other arm of its `if`, as the kernel's style wants.
fn braced(code: &Code, parent: &Statement, arm: &Statement) -> String {
    let (mut text, margin) = (code.text.to_owned(), "\t".repeat(code.depth(parent.span.start)));
    for part in parent.parts.iter().rev().filter(|part| !part.is_block) {
        let Range { start, end } = part.span;
        let (head_end, next) = (code.skip_back(start), code.skip(end));
        let shares_line = code.line_start(start) < head_end;
        if shares_line && part.span != arm.span {
            continue;
        }
        match next < parent.span.end {
            true => {
                let comments = code.text[end..next].trim_end();
                text.replace_range(end..next, &format!("{comments}\n{margin}}} "));
            }
            false => text.insert_str(code.next_line(end), &format!("{margin}}}\n")),
        }
        if shares_line {
            let deeper = format!("\n{margin}{}", &code.text[start..end]).replace('\n', "\n\t");
            text.replace_range(head_end..end, &deeper.replace("\n\t\n", "\n\n"));
        }
        text.insert_str(head_end, " {");
    }
    text
}

/// Our lines with tabs, `depth` levels in. Those that go on within brackets are lined up.
fn indented(text: &str, depth: usize) -> String {
    let spaces = |line: &str| line.len() - line.trim_start().len();
    let lines = Vec::from_iter(text.trim_end().lines().skip_while(|line| line.is_empty()));
    let is_label = |line: &str| line.ends_with(':') && !line.contains(' ') && line != "default:";
    let code = lines.iter().filter(|line| !line.is_empty() && !is_label(line.trim()));
    let margin = code.map(|line| spaces(line)).min().unwrap_or(0);
    let mut made = String::new();
    for line in lines {
        let (own, words) = (spaces(line).saturating_sub(margin), line.trim());
        if Code::new(&made).open_brackets() > 0 {
            made.pop();
            made += SOFT_BREAK;
        } else if !words.is_empty() && !is_label(words) && !words.starts_with('#') {
            made += &("\t".repeat(depth + own / 4) + &" ".repeat(own % 4));
        }
        made += &format!("{words}\n");
    }
    aligned(&made)
}

fn soft_breaks(text: &str) -> String {
    Vec::from_iter(text.lines().map(str::trim)).join(SOFT_BREAK)
}

/// Breaks the line at each soft break, and goes on behind the bracket that is open there.
fn aligned(text: &str) -> String {
    let (mut made, mut column, mut brackets) = (String::with_capacity(text.len()), 0, Vec::new());
    for character in text.chars() {
        if SOFT_BREAK.starts_with(character) {
            let line = &made[made.rfind('\n').map_or(0, |end| end + 1)..];
            let tabs = line.len() - line.trim_start_matches('\t').len();
            column = brackets.last().copied().unwrap_or((tabs + 1) * TAB_WIDTH);
            made +=
                &format!("\n{}{}", "\t".repeat(column / TAB_WIDTH), " ".repeat(column % TAB_WIDTH));
            continue;
        }
        made.push(character);
        column += if character == '\t' { TAB_WIDTH - column % TAB_WIDTH } else { 1 };
        match character {
            '\n' => (column, brackets) = (0, Vec::new()),
            '(' => brackets.push(column),
            ')' => drop(brackets.pop()),
            _ => {}
        }
    }
    made
}

/// `None` if the call lacks an argument that the text names.
fn with_arguments(text: &str, code: &Code, call: &CallSite) -> Option<String> {
    let mut pieces = text.split('$');
    let mut made = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_at_checked(1)?;
        let span = match (name, &call.arguments[..]) {
            ("0", _) => call.span.clone(),
            ("*", []) => empty(0),
            ("*", all) => all.first()?.start..all.last()?.end,
            (number, all) => all.get(number.parse::<usize>().ok()? - 1)?.clone(),
        };
        made += &(soft_breaks(&code.text[span]) + rest);
    }
    Some(made)
}

#[cfg(test)]
mod tests;
