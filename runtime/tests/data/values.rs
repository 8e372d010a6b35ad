use shimmer_runtime::data::{parse_literal, parse_text};
use shimmer_runtime::value::{Array, Complex, Element, FormatCode, FormatKind, Record, Value};

use crate::{assert_fails, fixture, literal};

#[test]
fn literals() {
    for (text, expected) in [
        ("5000", Value::from(5000i64)),
        ("1_000", 1000i64.into()),
        ("0xff", 255i64.into()),
        ("-9223372036854775808", i64::MIN.into()),
        ("1e6", 1e6.into()),
        (" -2.5e-1 ", (-0.25).into()),
        (".5", 0.5.into()),
        ("100ms", 0.1.into()),
        ("−∞", f64::NEG_INFINITY.into()),
        ("true", true.into()),
        ("3 - 4im", Complex::new(3.0, -4.0).into()),
        ("[1, 2.5,]", vec![1.0, 2.5].into()),
        (r#""a\tb""#, "a\tb".into()),
        ("{a: 1}", Value::record([("a", 1i64.into())]).unwrap()),
        ("(1, \"nan\")", Value::tuple([1i64.into(), "nan".into()])),
    ] {
        assert_eq!(literal(text), expected, "{text}");
    }
    for (text, words) in [
        ("five", "`five` is not a value"),
        ("1,000", "expected the end at `,000`"),
        ("1+2", "not arithmetic"),
        ("[1 2]", "expected `,` or `]`"),
        ("[[1], [2, 3]]", "`[1]` is a list of 2"),
        ("99999999999999999999", "does not fit"),
        ("", "expected a value"),
        (&"[".repeat(9999), "nested too deeply"),
    ] {
        assert_fails(parse_literal(text), words);
    }
    assert_eq!([parse_text("12 a"), parse_text("\"12 a\"")], ["12 a".into(), "12 a".into()]);
}

#[test]
fn conversion_changes_no_value_but_by_rounding() {
    let convert = |text, to| literal(text).as_array().unwrap().convert(to).map(Value::from).map_err(|e| e.to_string());
    assert_eq!(convert("1e6", Element::I64), Ok(1_000_000i64.into()));
    assert_eq!(convert("[0.1, 2]", Element::F32), Ok(vec![0.1f32, 2.0].into()));
    assert_eq!(convert("2", Element::C64), Ok(Complex::new(2f32, 0.0).into()));
    assert_eq!(convert("[1, 2.5]", Element::I64), Err("2.5 is not a value of type int".into()));
    assert_eq!(convert("256", Element::U8), Err("256 is not a value of type u8".into()));
    for (text, to) in [("nan", Element::I64), ("inf", Element::I64), ("1im", Element::F64), ("2", Element::Bool)] {
        assert!(convert(text, to).is_err(), "{text}");
    }
}

#[test]
fn shapes_must_agree() {
    assert!(Array::new(&[2, 2], &[1.0; 3]).is_err());
    assert!(Array::new(&[2, 2], &[1.0; 5]).is_err());
    assert!(Record::new(&[2], [("a", vec![1.0; 3].into())]).is_err());
    assert!(Value::stack(&[1.0.into(), true.into()]).is_err());
    assert_eq!(Value::from(1.0).as_slice::<f32>(), None);
}

#[test]
fn printing() {
    for (value, expected) in [
        (Value::from(0.1 + 0.2), "0.3"),
        ((2.0 / 3.0).into(), "0.666666666667"),
        ((2f32 / 3.0).into(), "0.666667"),
        (literal("[2, -0.0, 1e11, 1e12, 1.5e-5, nan]"), "[2.0, -0.0, 100000000000.0, 1e+12, 1.5e-05, nan]"),
        (literal("3 + 4im"), "3.0 + 4.0im"),
        ("a \"b\"".into(), "a \"b\""),
        (literal(r#"{a: ("x", true), "b c": [["é\n"]]}"#), r#"{a: ("x", true), "b c": [["é\n"]]}"#),
        ((0..1000i64).collect::<Vec<_>>().into(), "[0, 1, 2, ..., 997, 998, 999]"),
    ] {
        assert_eq!(value.to_string(), expected);
    }
}

#[test]
fn format_codes_agree_with_python() {
    for line in std::fs::read_to_string(fixture("format_codes.txt")).unwrap().lines() {
        let [kind, value, code, expected, _] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (kind, value) = match kind {
            "int" => (FormatKind::Integer, Value::from(value.parse::<i64>().unwrap())),
            "float" => (FormatKind::Float, value.parse::<f64>().unwrap().into()),
            _ => (FormatKind::Text, value.into()),
        };
        let code = FormatCode::parse(code).and_then(|code| code.check(kind).map(|()| code));
        assert_eq!(code.map_or("!".to_owned(), |code| value.formatted(&code).to_string()), expected, "{line}");
    }
}

#[test]
fn format_codes_beyond_python() {
    for (text, code, expected) in [
        ("[1, 2.345]", ".1f", "[1.0, 2.3]"),
        ("{a: 1, b: -0.5}", "+.0%", "{a: +100%, b: -50%}"),
        ("1 - 2im", ">12.1f", " 1.0 - 2.0im"),
        ("true", ">5", " true"),
        ("true", "d", "1"),
        ("960", "c", "π"),
    ] {
        assert_eq!(literal(text).formatted(&FormatCode::parse(code).unwrap()).to_string(), expected);
    }
    for code in ["3.f", "q", ".3ff", "99999999999999999999999"] {
        assert!(FormatCode::parse(code).is_err(), "{code}");
    }
}
