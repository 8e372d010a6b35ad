//! What a cell holds, under each way of writing numbers.

use super::rows::trim;

const MISSING: [&str; 11] = ["", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL", "None", "missing"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    Missing,
    Word,
    /// The same under either decimal mark: `12`, `1e6`.
    Plain(f64),
    /// A number only with a decimal point: `1.5`, `1,234.5`.
    Point(f64),
    /// A number only with a decimal comma: `1,5`, `1.234,5`.
    Comma(f64),
    /// `1.234` or `1,234`, as `mark` is a point or a comma. The mark is the decimal one, or it groups thousands.
    Either {
        mark: u8,
        decimal: f64,
        grouped: f64,
    },
}

impl Reading {
    #[inline]
    pub fn of(cell: &str) -> Self {
        let cell = trim(cell);
        // Whole numbers of up to 15 digits are exact.
        let digit = |sum: u64, byte: u8| byte.is_ascii_digit().then(|| 10 * sum + u64::from(byte - b'0'));
        if (1..=15).contains(&cell.len())
            && let Some(whole) = cell.bytes().try_fold(0, digit)
        {
            return Reading::Plain(whole as f64);
        }
        match cell.parse::<f64>() {
            Ok(value) if value.is_nan() => Reading::Missing,
            // More likely a code such as `12e456` than a number.
            Ok(value) if value.is_infinite() && cell.ends_with(|c: char| c.is_ascii_digit()) => Reading::Word,
            Ok(value) if !cell.bytes().any(|byte| byte == b'.') => Reading::Plain(value),
            Ok(value) => Self::with_one_mark(cell, b'.', value),
            Err(_) => Self::of_unusual(cell),
        }
    }

    pub fn is_number(self) -> bool {
        !matches!(self, Reading::Missing | Reading::Word)
    }

    fn with_one_mark(cell: &str, mark: u8, decimal: f64) -> Self {
        let digits = cell.strip_prefix(['+', '-']).unwrap_or(cell).as_bytes();
        match digits {
            [b'1'..=b'9', whole @ .., at, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] if *at == mark && whole.len() < 3 => {
                Reading::Either { mark, decimal, grouped: (decimal * 1000.0).round() }
            }
            _ if mark == b'.' => Reading::Point(decimal),
            _ => Reading::Comma(decimal),
        }
    }

    fn of_unusual(cell: &str) -> Self {
        if MISSING.contains(&cell) {
            return Reading::Missing;
        }
        let mut buffer = [0; LONGEST];
        let Some(cell) = to_ascii(cell, &mut buffer) else { return Reading::Word };
        match cell {
            "i" | "+i" => return Reading::Plain(f64::INFINITY),
            "-i" => return Reading::Plain(f64::NEG_INFINITY),
            _ => {}
        }
        match (parse(cell, b'.', b','), parse(cell, b',', b'.')) {
            (None, None) => Reading::Word,
            (Some(value), None) => Reading::Point(value),
            (None, Some(value)) => Reading::Comma(value),
            (Some(grouped), Some(decimal)) if cell.contains(',') => Reading::Either { mark: b',', decimal, grouped },
            (Some(decimal), Some(grouped)) if cell.contains('.') => Reading::Either { mark: b'.', decimal, grouped },
            (Some(value), Some(_)) => Reading::Plain(value),
        }
    }
}

/// The most characters in a number that is not in the usual form.
const LONGEST: usize = 64;

/// Spells the characters of a number in ASCII, with `i` for infinity. `None` if there is any other.
fn to_ascii<'b>(cell: &str, buffer: &'b mut [u8; LONGEST]) -> Option<&'b str> {
    let mut len = 0;
    for c in cell.chars() {
        *buffer.get_mut(len)? = match c {
            '0'..='9' | '+' | '-' | '.' | ',' => c as u8,
            '０'..='９' | '＋' | '－' | '．' | '，' => (c as u32 - 0xfee0) as u8,
            '−' | '–' => b'-',
            ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\'' | '’' => b' ',
            'e' | 'E' => b'e',
            // Fortran's double precision.
            'D' | 'd' if cell.contains('.') => b'e',
            '∞' => b'i',
            _ => return None,
        };
        len += 1;
    }
    std::str::from_utf8(&buffer[..len]).ok()
}

/// Thousands may be grouped by `group` or by spaces.
fn parse(cell: &str, decimal: u8, group: u8) -> Option<f64> {
    let bytes = cell.as_bytes();
    let start = usize::from(cell.starts_with(['+', '-']));
    let end = bytes.iter().position(|&byte| byte == decimal || byte == b'e').unwrap_or(bytes.len());
    let whole = &bytes[start..end];
    let separator = whole.iter().copied().find(|&byte| byte == group || byte == b' ');
    if let Some(separator) = separator {
        let mut groups = whole.split(|&byte| byte == separator);
        let first = groups.next()?;
        if !matches!(first, [b'1'..=b'9', rest @ ..] if rest.len() < 3) || groups.any(|group| group.len() != 3) {
            return None;
        }
    }
    let mut plain = [0; LONGEST];
    let mut len = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        plain[len] = match byte {
            _ if at < end && Some(byte) == separator => continue,
            _ if byte == group => return None,
            _ if byte == decimal => b'.',
            _ => byte,
        };
        len += 1;
    }
    std::str::from_utf8(&plain[..len]).ok()?.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Whether a word is a number with something about it, as are `(12)`, `12-`, `<0.1`, `$5` and `3%`.
pub(super) fn is_dressed_number(word: &str) -> bool {
    let bare = word.trim_matches(|c: char| c.is_whitespace() || "()<>≤≥~*%$€£¥+-−".contains(c));
    bare.len() < word.len() && Reading::of(bare).is_number()
}
