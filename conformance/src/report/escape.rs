//! Keeps text from peers and files from becoming markup or terminal commands.

/// Control characters, and those that reorder the text around them.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn spell_out(text: &str, kept: &[char]) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) && !kept.contains(&c) {
            out.extend(c.escape_default())
        } else {
            out.push(c)
        }
    }
    out
}

/// Text that stays on one line.
pub(super) fn line(text: &str) -> String {
    spell_out(text, &[])
}

/// Text that keeps its line breaks and tabs.
pub(super) fn block(text: &str) -> String {
    spell_out(text, &['\n', '\t'])
}

/// Text for a cell of a Markdown table.
pub(super) fn markdown(text: &str) -> String {
    let mut out = String::new();
    for c in line(text).chars() {
        out.extend("\\`*_[]<>|&~#!$".contains(c).then_some('\\'));
        out.push(c);
    }
    out
}
