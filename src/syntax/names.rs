//! What a name is made of, and its one normal spelling.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::glyphs::letter_at;
use super::tree::Name;

/// `ᵀ` is not among them: it is an operator.
pub fn is_superscript(c: char) -> bool {
    let digit_or_sign = matches!(c, '⁰' | '¹' | '²' | '³' | '⁴'..='⁾');
    let letter = matches!(c, 'ⁱ' | 'ⁿ' | 'ʰ'..='ʸ' | 'ˠ'..='ˤ' | 'ᴬ'..='ᵡ' | 'ᶛ'..='ᶿ');
    (digit_or_sign || letter) && c != 'ᵀ'
}

pub fn is_variation_selector(c: char) -> bool {
    matches!(c, '\u{fe00}'..='\u{fe0f}')
}

fn is_letter(c: char) -> bool {
    c == '_' || c.is_alphabetic() && !matches!(c, 'Σ' | 'Π' | 'ᵀ') && !is_superscript(c)
}

fn follows_letter(c: char) -> bool {
    let digit = c.is_numeric() && !is_superscript(c) && !matches!(c, '¼'..='¾' | '⅐'..='⅟');
    digit || matches!(c, '₊' | '₋' | '\'' | '’' | '′' | '″' | '‴') || !c.is_ascii() && is_combining_mark(c)
}

/// The length in bytes of the name that starts `text`, which is 0 if none does.
pub fn name_length(text: &str) -> usize {
    let mut length = 0;
    while let Some(c) = text[length..].chars().next() {
        if is_letter(c) || length > 0 && follows_letter(c) {
            length += c.len_utf8();
        } else if let Some((_, spelled)) = (c == '\\').then(|| letter_at(&text[length..])).flatten() {
            length += spelled;
        } else {
            break;
        }
    }
    length
}

/// The spelling by which names are compared.
pub fn normalize(written: &str) -> Name {
    if written.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return written.into();
    }
    let mut name = String::with_capacity(written.len());
    let mut rest = written;
    while let Some(first) = rest.chars().next() {
        let (c, length) = letter_at(rest).unwrap_or((first, first.len_utf8()));
        match c {
            '\u{b5}' => name.push('μ'),
            '\'' | '’' => name.push('′'),
            '″' => name.push_str("′′"),
            '‴' => name.push_str("′′′"),
            c if is_variation_selector(c) => {}
            c => name.push(c),
        }
        rest = &rest[length..];
    }
    name.nfc().collect::<String>().into()
}
