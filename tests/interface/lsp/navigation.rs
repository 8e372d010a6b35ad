//! Definitions, references, symbols and renaming.

use serde_json::{Value, json};

use super::client::{Client, edited, marked};
use crate::shell::Shell;

/// Each case shows the places that are expected in `«` and `»`.
fn finds(feature: &str, cases: &[&str]) {
    let mut client = Client::new();
    for case in cases {
        let found =
            client.show(&case.replace(['«', '»'], "")).ask(feature, json!({"context": {"includeDeclaration": true}}));
        assert_eq!(marked(&client.text, found.as_array().into_iter().flatten()), case.replace("$0", ""));
    }
}

#[test]
fn goes_to_the_binding_that_is_read() {
    finds(
        "definition",
        &[
            "x := 1\n«x» := 2\nx := $0x + 1",
            "x := 1\nunused(«x») := $0x\ny := (",
            "y := ∫ $0t «dt» from 0 to 1",
            "p := {k: 1}\nq := {«k»: 2}\nf(r) := r.$0k\nPRINT f(q)",
            "||| a |||\n    «v» := 1\n|||\nPRINT a.$0v",
            "f(«tol» := 1) := tol\nPRINT f($0tol: 2)",
            "PRINT $0sin(1)",
        ],
    );
}

#[test]
fn references_follow_the_scopes() {
    let cases = [
        "«𝑥» := 1\nf(𝑥) := 𝑥\n«$0𝑥» += ∑ 𝑥 ∈ [«𝑥»]: 𝑥\nPRINT \"{«𝑥»}\"",
        "«$0θ» := 1\n∀ i ∈ 0..<2: «\\theta» := i\n||| b |||\n  θ := «θ»\n  PRINT θ\n|||",
        "i := 0\nC[«$0i»] := [1][«i»]\nPRINT i",
        "«x» := 1\nr := {x: «$0x», y: «x»}",
        "f(A: real[«n»]) := «$0n»\nn := 1",
        "||| a |||\n  ⬆ «v» := 1\n|||\nPRINT «$0v», a.«v», {v: 1}.v",
    ];
    finds("references", &cases);
    finds("documentHighlight", &cases);
}

fn rename(client: &mut Client, text: &str, name: &str) -> Result<String, String> {
    let response = client.show(text).try_asking("rename", json!({"newName": name}));
    match response["error"]["message"].as_str() {
        Some(why) => Err(why.to_owned()),
        None => Ok(edited(&client.text, &response["result"]["changes"][client.uri("main.shm")])),
    }
}

#[test]
fn renames_every_way_that_a_name_is_written() {
    let mut client = Client::new();
    let cases = [
        ("y := ∫ $0t² dt from 0 to 1", "y := ∫ z² dz from 0 to 1"),
        ("$0t := [0, 1]; y := ∫ [1, 1] dt", "z := [0, 1]; y := ∫ [1, 1] dz"),
        ("$0n := 2; r := {n, m: 2ⁿ}; PRINT r.n", "z := 2; r := {n: z, m: 2^z}; PRINT r.n"),
        ("n := 2; r := {n, m: 2}; PRINT r.$0n", "n := 2; r := {z: n, m: 2}; PRINT r.z"),
        ("f(s) := {a: s.a}\n{$0a} := f({a: 1})", "f(s) := {z: s.z}\n{z} := f({z: 1})"),
        ("f($0x) := x²\nx := 3.0\nPRINT ∂f/∂x, f(x: 1)", "f(z) := z²\nz := 3.0\nPRINT ∂f/∂z, f(z: 1)"),
        ("⟲ $0go := { BREAK go }", "⟲ z := { BREAK z }"),
    ];
    for (text, expected) in cases {
        assert_eq!(rename(&mut client, text, "z").as_deref(), Ok(expected));
    }
    let prepared = client.show("y := ∫ t $0dt from 0 to 1").ask("prepareRename", json!({}));
    assert_eq!(marked(&client.text, [&prepared]), "y := ∫ t d«t» from 0 to 1");
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let mut client = Client::within(Shell::with("").file("d.csv", "a\n1\n"));
    let cases = [
        ("$0a := 1; b := 2; PRINT a + b", "b", "already means something else"),
        ("k := 1\nf($0x) := x + k", "k", "already means something else"),
        ("$0a := 1; PRINT a + pi", "pi", "already means something else"),
        ("$0xs := [1]; PRINT ∑∀xs(x)", "ys", "would break main.shm: `x` is not defined"),
        ("r := {$0a: 1}; PRINT load(\"d.csv\").a", "b", "would break"),
        ("PRINT $0sin(1)", "sine", "cannot be renamed"),
        ("$0a := 1", "if", "cannot be a name"),
        ("$0a := 1", "b c", "cannot be a name"),
        ("$0a := 1\nPRINT (a", "b", "syntax errors"),
    ];
    for (text, name, why) in cases {
        let outcome = rename(&mut client, text, name);
        assert!(outcome.as_ref().is_err_and(|message| message.contains(why)), "{text}\ngave {outcome:?}");
    }
}

#[test]
fn names_are_followed_through_modules() {
    let (shapes, other) = ("k := 1\ncube(x) := x³\n", "USE \"../shapes.shm\"\ny := shapes.cube(1)\n");
    let mut client = Client::within(Shell::with("").file("shapes.shm", shapes).file("sub/other.shm", other));
    let found = client.show("USE \"shapes.shm\"\nPRINT $0cube(2)").ask("definition", json!({}));
    assert_eq!(found[0]["uri"], client.uri("shapes.shm"));
    assert_eq!(marked(shapes, [&found[0]]), "k := 1\n«cube»(x) := x³\n");

    let changes = &client.ask("rename", json!({"newName": "third"}))["changes"];
    for (file, text) in [("main.shm", &*client.text), ("shapes.shm", shapes), ("sub/other.shm", other)] {
        assert_eq!(edited(text, &changes[client.uri(file)]), text.replace("cube", "third"));
    }
    assert_eq!(client.show("USE \"sha$0pes.shm\"").ask("definition", json!({}))[0]["uri"], client.uri("shapes.shm"));
}

#[test]
fn symbols_nest() {
    fn outline(symbols: &Value) -> String {
        let each = |own: &Value| {
            let inner =
                if own["children"].is_null() { String::new() } else { format!(" [{}]", outline(&own["children"])) };
            format!("{} {}{inner}", own["name"].as_str().unwrap(), own["kind"])
        };
        symbols.as_array().unwrap().iter().map(each).collect::<Vec<_>>().join(", ")
    }
    let text = "ATTN n → 1\n||| fit |||\n  f(x) :=\n    y := x\n    y\n  (a, b) := (1, 2)\n  a := 3\n|||\nz := (";
    let symbols = Client::new().show(text).ask("documentSymbol", json!({}));
    assert_eq!(outline(&symbols), "n 13, fit 3 [f 12 [y 13], a 13, b 13], z 13");
}
