use shimmer_runtime::value::{Complex, Value};

use crate::{assert_fails, literal, load};

fn json(value: &Value) -> String {
    let mut text = Vec::new();
    value.write_json(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn writing() {
    let numbers =
        literal("{a: [[1, 2], [3, 4]], b: [2.0, 0.30000000000000004, 1e-300, nan, -inf], c: (true, \"\\\"\")}");
    let expected =
        r#"{"a": [[1, 2], [3, 4]], "b": [2.0, 0.30000000000000004, 1e-300, "nan", "-inf"], "c": [true, "\""]}"#;
    assert_eq!(json(&numbers), expected);
    assert_eq!(json(&vec![0.1f32, 3.0].into()), "[0.1, 3.0]");
    assert_eq!(json(&u64::MAX.into()), "18446744073709551615");
    assert_eq!(json(&Complex::new(3.0, f64::INFINITY).into()), r#"{"re": 3.0, "im": "inf"}"#);
    assert_eq!(
        json(&literal("[{x: 1, v: [1, 2]}, {x: 2, v: [3, 4]}]")),
        r#"[{"x": 1, "v": [1, 2]}, {"x": 2, "v": [3, 4]}]"#
    );
}

#[test]
fn reading() {
    for (content, ty, shown) in [
        ("[[1, 2], [3, 4.5]]", "real[2, 2]", "[[1.0, 2.0], [3.0, 4.5]]"),
        ("[1, null, NaN, -Infinity, \"inf\"]", "real[5]", "[1.0, nan, nan, -inf, inf]"),
        (r#"["nan", "a \" NaN", null]"#, "text[3]", r#"["nan", "a \" NaN", ""]"#),
        (r#"[{"a": 1, "b": 2}, {"b": 3}]"#, "{a: real, b: int}[2]", "[{a: 1.0, b: 2}, {a: nan, b: 3}]"),
        ("{\"a\": 1}\n{\"a\": 2}\n", "{a: int}[2]", "[{a: 1}, {a: 2}]"),
        (r#"[[1, "x"], [2, "y"]]"#, "(int, text)[2]", r#"[(1, "x"), (2, "y")]"#),
        (r#"{"re": 1, "im": -2}"#, "complex", "1.0 - 2.0im"),
        ("\u{feff}[[], []]", "real[2, 0]", "[[], []]"),
    ] {
        let value = load("a.json", content).unwrap();
        assert_eq!((value.type_name().as_str(), value.to_string().as_str()), (ty, shown));
    }
    assert_eq!(load("a.json", "2.2250738585072011e-308").unwrap(), f64::from_bits(0x000f_ffff_ffff_ffff).into());
}

#[test]
fn faults() {
    assert_fails(load("a.json", "{\n\"a\": 1,\n}"), "a.json:3: this is not valid JSON");
    assert_fails(load("a.json", r#"{"a": 1, "a": 2}"#), "two fields are named `a`");
    assert_fails(
        load("a.json", r#"{"r": [{"m": 1}, {"m": "x"}]}"#),
        "`r[1].m` is the text `x`, but `r[0].m` is a number",
    );
    assert_fails(load("a.json", "[[1], [1], [1], [1], [1], [1], [1], [1], [1, 2]]"), "`[8]` is a list of 2");
    assert_fails(load("a.json", "[".repeat(100_000)), "depth limit");
}
