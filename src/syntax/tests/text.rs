use super::{each, parses, read};
use crate::source::FileId;
use crate::syntax::glyphs::{GLYPHS, LETTERS};
use crate::syntax::lexer::lex;
use crate::syntax::{DecodeError, decode};

#[test]
fn names_have_one_spelling() {
    parses(&[
        (r"[\theta, \Deltat, d\theta_0, A\top]", "[θ Δt dθ_0 (Transpose A)]"),
        ("[f', f′, f'', f″, x₀, λ, Größe, 温度]", "[f′ f′ f′′ f′′ x₀ λ Größe 温度]"),
        ("[\u{b5}, e\u{301}, \u{2126}]", "[\u{3bc} \u{e9} \u{3a9}]"),
        ("Σx + a·b", "(+ (Sum x) (Dot a b))"),
        ("\u{feff}⭐\u{fe0f} y\u{a0}:= 1\r\nz := 2\r\n", "@Output (:= y 1); (:= z 2)"),
        ("x**2 not in s and not y ~= z +/- 1", "(And (NotIn (^ x 2) s) (Not (≈ y z 1)))"),
    ]);
}

#[test]
fn every_spelling_of_a_glyph_is_one_token() {
    let kinds = |text: &str| lex(FileId(0), text).tokens.iter().map(|token| token.kind).collect::<Vec<_>>();
    for glyph in GLYPHS {
        assert!(glyph.plain.iter().any(|plain| plain.starts_with('\\')), "{:?} has no LaTeX name", glyph.plain);
        // Two bars become a norm only in pairs.
        for spelling in glyph.symbols.iter().chain(glyph.plain).filter(|spelling| **spelling != "||") {
            assert_eq!(kinds(spelling), kinds(glyph.symbols[0]), "{spelling}");
            assert_eq!(kinds(spelling).len(), 3, "{spelling}");
        }
    }
}

#[test]
fn every_greek_letter_has_a_latex_name() {
    for letter in ('α'..='ω').chain('Α'..='Ω').filter(|c| !matches!(c, 'Σ' | 'Π' | '\u{3a2}')) {
        let (_, name) = LETTERS.iter().find(|(c, _)| *c == letter).unwrap_or_else(|| panic!("{letter}"));
        assert_eq!(read(name).0, letter.to_string());
    }
}

#[test]
fn texts() {
    parses(&[
        (r#""a\tb \"{{c}}\" \\ \u00e9 // #""#, r#"(text "a\tb \"{c}\" \\ é // #")"#),
        (r#""π is {π:.3f}, {x[1:]}""#, r#"(text "π is " π:.3f ", " x[1::])"#),
        (r#""{data["a}}"]:>8}""#, r#"(text data[(text "a}")]:>8)"#),
        (r#""{∑ x:.2e} {∑ k: x[k]:+.1%}""#, r#"(text (Sum x):.2e " " (Sum k: x[k]):+.1%)"#),
        (r#""{ {a: 1}.a }""#, "(text (braces a: 1).a)"),
        (r#""""#, "(text )"),
    ]);
}

#[test]
fn encodings() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| "\u{feff}θ\r\n𝑥".encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), "\u{feff}θ\r\n𝑥".into(), "θ\r𝑥".into()] {
        assert_eq!(decode(&bytes).as_deref(), Ok("θ\n𝑥"));
    }
    assert_eq!(decode(b"a\nGr\xf6\xdfe"), Err(DecodeError::NotText { line: 2, encoding: "UTF-8" }));
    assert_eq!(decode(b"x\0 \0"), Err(DecodeError::NotText { line: 1, encoding: "UTF-8" }));
    assert_eq!(decode(b"\xff\xfex\0\n"), Err(DecodeError::NotText { line: 1, encoding: "UTF-16" }));
    assert_eq!(decode(b"\xff\xfe\n\0\0\xd8"), Err(DecodeError::NotText { line: 2, encoding: "UTF-16" }));
}

#[test]
fn a_comment_that_reads_as_division_is_warned_of() {
    let warns = |line: &str| {
        let (_, diagnostics) = read(&format!("n := 7; k := 2\n{line}"));
        diagnostics
            .iter()
            .any(|found| !found.is_error() && found.help.as_ref().is_some_and(|help| help.contains("div")))
    };
    let divisions =
        ["h := n // 2", "h := n//k", "h := (n + 1) // (2k - 1)", "h := x[n // 2]", "h := n // length(k) + 1"];
    each(&divisions, |line| (!warns(line)).then(|| format!("no warning for {line}")));
    let prose = [
        "h := n // seconds",
        "h := n // 2 of them",
        "h := n // k is the count",
        "h := n // m/s",
        "h := 3 // h",
        "h := n // see (3)",
        "h := n //",
        "h := n # 2",
        "PRINT n  // 7",
        "// 2",
    ];
    each(&prose, |line| warns(line).then(|| format!("a warning for {line}")));
}
