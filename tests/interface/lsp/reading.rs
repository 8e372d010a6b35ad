//! Hover, completion, signature help and inlay hints.

use serde_json::{Value, json};

use super::client::{Client, edited, whole_file};
use crate::shell::Shell;

#[test]
fn hover_gives_types_documentation_and_verdicts() {
    let mut client = Client::new();
    let cases: &[(&str, &[&str])] = &[
        ("/// The grid.\nA := zeros([2, 3])\nPRINT $0Aᵀ", &["A: f64[2, 3]", "The grid."]),
        ("ATTN x: f32[n]\n$0y := 2x\nz := (", &["y: f32[n]"]),
        (
            "/// Doubles.\nf(x, k := 2) := k × x\nPRINT f$0(1), f([1.5])",
            &["f(x, k := 2)", "f(int, int) → int", "→ f64[1]", "Doubles."],
        ),
        ("f(x) := 2$0x\nPRINT f(1), f([1.5])", &["x: int | f64[1]"]),
        ("unused(v: real[3]) := $0v", &["v: real[3]"]),
        ("p := {\n  /// Per second.\n  k: [1.5]\n}\nPRINT p.$0k", &["k: f64[1]", "Per second."]),
        ("∀ i ∈ 0..<5: $0loss := i / 2\nPRINT loss", &["loss: real\n"]),
        ("∀ i ∈ 0..<5: loss := i / 2\nPRINT $0loss", &["loss: f64[5]"]),
        ("PRINT lin$0space(0, 1, 5)", &["linspace(start, stop, count, endpoint?)", "Evenly spaced"]),
        ("USE linalg\nPRINT $0cholesky(eye(2))", &["cholesky(A", "lower"]),
        ("PRINT ones([2, 3]) $0⊗ ones([3, 4])", &["f64[2, 4]", "matrix product", "Typed `@`"]),
        ("t := 0\n$0∀ i ∈ 0..<9: t += i\nPRINT t, oops", &["**Parallel**", "`t`"]),
        ("x := zeros(9)\n$0for i in 1..<9: x[i] := x[i - 1]", &["**Sequential**", "`x[i]`", "`x[i - 1]`"]),
    ];
    for (text, words) in cases {
        let hover = client.show(text).ask("hover", json!({}));
        let shown = hover["contents"]["value"].as_str().unwrap_or_default();
        assert!(words.iter().all(|word| shown.contains(word)), "{text}\ngave {shown}");
    }
    assert_eq!(client.show("x := 1  # a $0comment").ask("hover", json!({})), Value::Null);
}

fn birds() -> Client {
    let shapes = "/// Cubed.\ncube(x) := x³";
    Client::within(Shell::with("").file("birds.csv", "kind,Body mass (g)\nwren,9\n").file("shapes.shm", shapes))
}

fn labels(client: &mut Client, text: &str) -> Vec<String> {
    let items = &client.show(text).ask("completion", json!({}))["items"];
    items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap().to_owned()).collect()
}

/// The text once the item with this label is chosen.
fn completed(client: &mut Client, text: &str, label: &str) -> String {
    let items = &client.show(text).ask("completion", json!({}))["items"];
    let item = items.as_array().unwrap().iter().find(|item| item["label"] == label);
    edited(&client.text, &json!([item.unwrap_or_else(|| panic!("{text}\ngave {items}"))["textEdit"]]))
}

#[test]
fn completes_fields_and_columns_in_lines_that_do_not_parse() {
    let mut client = birds();
    let lines = [
        "b.$0",
        "y := b.k$0",
        "y := mean(2 × b[0].$0",
        "IF b.$0",
        "∀ r ∈ b: PRINT r.$0",
        "y := ∑ r ∈ b: (r.$0",
        "∀ m ∈ b.$0",
        "y := IF true → b.$0",
        "PRINT \"{b.$0",
        "PRINT \"{b.$0}\"",
        "b.$0 := 1",
        "y := b[\"$0",
        "y := b[\"Bo$0\"] + 1",
        "s := {all: b}\ny := ) s.all.$0",
    ];
    for line in lines {
        let text = format!("b := load(\"birds.csv\")\n{line}\nz := 1");
        assert_eq!(labels(&mut client, &text), ["kind", "Body mass (g)"], "{line}");
    }
    let load = "b := load(\"birds.csv\"); y := b";
    for typed in [".Bo$0", "[\"Bo$0\"]"] {
        let text = completed(&mut client, &format!("{load}{typed}"), "Body mass (g)");
        assert_eq!(text, format!("{load}[\"Body mass (g)\"]"));
    }
    assert_eq!(labels(&mut client, "USE \"shapes.shm\"\nshapes.$0"), ["cube"]);
    assert_eq!(labels(&mut client, "p := {mass: 1}\nunused(q) := q.$0"), ["mass"]);
}

#[test]
fn completes_the_names_that_are_in_scope() {
    let mut client = birds();
    let text = "USE \"shapes.shm\"\nouter := 1\ng(hidden) := hidden\nf(rate) :=\n    inner := 2\n    $0\nlater := 3";
    let found = labels(&mut client, text);
    assert_eq!(found[..6], ["inner", "rate", "f", "g", "outer", "shapes"]);
    for (name, is_there) in [("cube", true), ("linspace", true), ("WHILE", true), ("hidden", false), ("later", false)] {
        assert_eq!(found.iter().any(|own| own == name), is_there, "{name}");
    }
    assert!(labels(&mut client, "USE $0").contains(&"stats".to_owned()));
    for (text, is_there) in [("$0", false), ("USE stats\n$0", true), ("USE stats\ny := stats.$0", true)] {
        assert_eq!(labels(&mut client, text).contains(&"cov".to_owned()), is_there, "{text}");
    }
    assert_eq!(labels(&mut client, "y := ∑ item ∈ [1]: (it$0")[0], "item");
    assert_eq!(completed(&mut client, "θ₀ := 1; y := 0..<2θ$0", "θ₀"), "θ₀ := 1; y := 0..<2θ₀");
    for quiet in ["x := 1.$0", "x := 0..$0", "# a$0", "PRINT \"a$0", "PRINT \"a\\$0\"", "PRINT \"a\"$0"] {
        assert_eq!(labels(&mut client, quiet), [""; 0], "{quiet}");
    }
}

#[test]
fn completes_glyphs() {
    let mut client = Client::new();
    assert_eq!(completed(&mut client, "𝑦 := \\su$0 x", "\\sum ∑"), "𝑦 := ∑ x");
    assert_eq!(completed(&mut client, "y := x\\^$0", "\\^2 ²"), "y := x²");
    assert_eq!(completed(&mut client, "y := ∫ x d\\$0", "\\theta θ"), "y := ∫ x dθ");
}

#[test]
fn signature_help_marks_the_parameter_at_hand() {
    let mut client = birds();
    let cases = [
        ("y := clamp(f(1, 2), [3, 4$0", "low"),
        ("/// Fits.\nfit(𝑥, tol: real := 1e-6) := 𝑥\ny := fit(1, $0)", "tol: real := 1e-6"),
        ("y := var(x,\n    keepdims: $0", "keepdims := false"),
        ("y := concat(a, b, $0", "arrays…"),
        ("y := ∑(A, $0", "axis?"),
        ("USE \"shapes.shm\"\ny := shapes.cube($0", "x"),
    ];
    for (text, expected) in cases {
        let help = client.show(text).ask("signatureHelp", json!({}));
        let signature = &help["signatures"][0];
        let ends = &signature["parameters"][help["activeParameter"].as_u64().unwrap() as usize]["label"];
        let units: Vec<u16> = signature["label"].as_str().unwrap().encode_utf16().collect();
        let [start, end] = [0, 1].map(|side| ends[side].as_u64().unwrap() as usize);
        assert_eq!(String::from_utf16(&units[start..end]).unwrap(), expected, "{text}");
    }
    assert_eq!(client.show("y := sin(1\nz := $0").ask("signatureHelp", json!({})), Value::Null);
}

#[test]
fn inlay_hints_show_the_sizes_of_arrays() {
    let mut client = Client::new();
    let text = "ATTN A: f32[n, 3]\nG[i, j] := A[i] · A[j]\n(v, s) := (G[0], 2)\nG[0, 0] := 1\n∀ r ∈ A: w := 2r\nx := (";
    let hints = client.show(text).ask("inlayHint", json!({"range": whole_file()}));
    let insertion =
        |hint: &Value| json!({"range": {"start": hint["position"], "end": hint["position"]}, "newText": hint["label"]});
    assert_eq!(
        edited(text, &hints.as_array().unwrap().iter().map(insertion).collect()),
        "ATTN A: f32[n, 3]\nG[i, j]: f32[n, n] := A[i] · A[j]\n(v: f32[n], s) := (G[0], 2)\nG[0, 0] := 1\n∀ r ∈ A: w: f32[3] := 2r\nx := ("
    );
}

#[test]
fn semantic_tokens_colour_the_text() {
    let mut client = Client::start(Shell::with(""));
    let started = client.request("initialize", json!({"capabilities": {}}));
    let legend = &started["result"]["capabilities"]["semanticTokensProvider"]["legend"]["tokenTypes"];
    let tokens = client.show("# 😀\nf(𝑥) := ∑ 𝑥.a + 10").ask("semanticTokens/full", json!({}));
    let shown =
        |own: &[Value]| format!("{} {} {} {}", own[0], own[1], own[2], legend[own[3].as_u64().unwrap() as usize]);
    let shown: Vec<String> = tokens["data"].as_array().unwrap().chunks(5).map(shown).collect();
    assert_eq!(
        shown.join(", ").replace('"', ""),
        "0 0 4 comment, 1 0 1 function, 0 2 2 parameter, 0 7 1 keyword, 0 2 2 parameter, 0 3 1 property, 0 4 2 number"
    );
}
