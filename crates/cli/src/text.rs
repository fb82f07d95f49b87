//! Text from models, tools and files, made fit for a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Replaces control characters with visible signs, and keeps line feeds and tabs.
///
/// It looks at one character at a time, so a sequence that is split between two pieces is harmless too.
pub(crate) fn harmless(text: &str) -> String {
    let shown = |character: char| match character {
        '\n' | '\t' => Some(character),
        '\r' => None,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)),
        // The second range reverses the order in which text is shown.
        '\x7f'..='\u{9f}' | '\u{202d}'..='\u{202e}' => Some(char::REPLACEMENT_CHARACTER),
        _ => Some(character),
    };
    text.chars().filter_map(shown).collect()
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KB", bytes.div_ceil(1 << 10)),
        _ => format!("{:.1} MB", bytes as f64 / f64::from(1 << 20)),
    }
}

/// Harmless, on one line, and at most `columns` wide.
pub(crate) fn one_line(text: &str, columns: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(columns + 1).collect();
    let line = harmless(&words.join(" "));
    if line.width() <= columns {
        return line;
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= columns
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_become_visible() {
        assert_eq!(harmless("a\x1b]52;c;x\x07\u{9b}2J\r\n\tb"), "a␛]52;c;x␇�2J\n\tb");
    }

    #[test]
    fn a_line_is_cut_by_its_width() {
        assert_eq!(one_line(" a\n  b ", 3), "a b");
        assert_eq!(one_line("日本語のテキスト", 7), "日本語…");
    }
}
