//! The protocol, diagnostics and formatting.

use serde_json::{Value, json};

use super::client::{Client, edited, marked, whole_file};
use crate::shell::Shell;

fn message(diagnostic: &Value) -> &str {
    diagnostic["message"].as_str().unwrap()
}

#[test]
fn starts_and_ends_as_the_protocol_says() {
    let mut client = Client::start(Shell::with(""));
    assert_eq!(client.request("shutdown", Value::Null)["error"]["code"], -32002);
    let started = client.request("initialize", json!({"capabilities": {}}));
    assert_eq!(started["result"]["capabilities"]["positionEncoding"], "utf-16");
    assert_eq!(client.request("shutdown", Value::Null).get("result"), Some(&Value::Null));
    assert_eq!(client.request("textDocument/hover", json!({}))["error"]["code"], -32600);
    assert_eq!(client.exit(), Some(0));
    assert_eq!(Client::new().exit(), Some(1), "an exit with no shutdown");
}

#[test]
fn no_bad_message_ends_it() {
    let mut client = Client::new();
    client.send("{not json");
    assert_eq!(client.receive(|message| message.get("id") == Some(&Value::Null))["error"]["code"], -32700);
    client.send(r#"{"id": "x", "method": 7}"#);
    assert_eq!(client.receive(|message| message["id"] == "x")["error"]["code"], -32600);
    client.send_bytes(b"\xff\xfe noise\r\n\r\nContent-Length: many\r\n\r\nContent-Length: 2\r\n\r\n\xff\xff too long");
    client.notify("textDocument/didOpen", json!({"textDocument": 1}));
    client
        .notify("textDocument/didChange", json!({"textDocument": {"uri": "a:b", "version": 1}, "contentChanges": []}));
    assert_eq!(client.request("no/such", Value::Null)["error"]["code"], -32601);
    assert_eq!(client.request("textDocument/hover", json!([]))["error"]["code"], -32602);
    let far = json!({"textDocument": {"uri": client.uri("main.shm")}, "position": {"line": 99, "character": 99}});
    assert_eq!(client.request("textDocument/hover", far.clone())["result"], Value::Null);
    assert_eq!(client.check("x := y").len(), 1);
    assert!(client.request("textDocument/completion", far)["result"]["items"].is_array());
}

#[test]
fn diagnostics_follow_the_edits_in_utf16() {
    let mut client = Client::new();
    let found = client.check("𝑥 := \"😀\"; y := 𝑥 + zed\r\nw := (1 +\r\nv := [1, 2] + [1, 2, 3]");
    let expected = "𝑥 := \"😀\"; y := 𝑥 + «zed»\r\nw := «(»1 +\r\nv := «[1, 2] + [1, 2, 3]»";
    assert_eq!(marked(&client.text, &found), expected);
    assert_eq!(found[0]["range"]["start"], json!({"line": 0, "character": 22}));
    assert!(message(&found[1]).contains("never closed\nhelp: add a `)`"));

    let change = |line: u32, from: u32, to: u32, text: &str| {
        let at = |character| json!({"line": line, "character": character});
        json!({"range": {"start": at(from), "end": at(to)}, "text": text})
    };
    let changes = [change(0, 22, 25, "𝑥"), change(1, 99, 99, " 2)"), change(2, 10, 10, ", 3")];
    let document = json!({"uri": client.uri("main.shm"), "version": 100});
    client.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": changes}));
    assert_eq!(client.diagnostics("main.shm", 100), [Value::Null; 0]);

    client.notify("textDocument/didClose", json!({"textDocument": document}));
    client.receive(|message| message["params"]["diagnostics"] == json!([]) && message["params"]["version"].is_null());
}

#[test]
fn a_module_is_read_as_the_editor_has_it() {
    let mut client = Client::within(Shell::with("").file("my shapes.shm", "cube(x) := x³"));
    assert_eq!(client.check("USE \"my shapes.shm\"\nPRINT cube(2)").len(), 0);
    client.open("my shapes.shm", "cube(x) := x.side³");
    let uri = client.uri("main.shm");
    let found = client.receive(|own| own["params"]["uri"] == uri && own["params"]["diagnostics"] != json!([]));
    let found = &found["params"]["diagnostics"][0];
    assert!(message(found).starts_with("in my shapes.shm: `x` is a scalar"), "{found}");
    assert_eq!(found["range"]["start"], json!({"line": 1, "character": 6}));
    assert_eq!(found["relatedInformation"][0]["location"]["uri"], client.uri("my shapes.shm"));
}

#[test]
fn a_data_file_is_read_again_once_it_changes() {
    let mut client = Client::within(Shell::with("").file("d.csv", "a\n1\n"));
    assert_eq!(client.check("PRINT load(\"d.csv\").mass").len(), 1);
    std::fs::write(client.shell.path("d.csv"), "a,mass\n1,2\n").unwrap();
    client.notify("workspace/didChangeWatchedFiles", json!({"changes": []}));
    client.receive(|message| message["params"]["diagnostics"] == json!([]));
}

#[test]
fn nothing_is_run() {
    let mut client = Client::new();
    assert_eq!(client.check("save(\"out.csv\", [1])\nPRINT 1\nn := 1\nWHILE n > 0: n := 1\nPRINT n").len(), 0);
    assert!(!client.shell.path("out.csv").exists());
}

#[cfg(unix)]
#[test]
fn a_pipe_is_never_read() {
    let mut client = Client::new();
    assert!(std::process::Command::new("mkfifo").arg(client.shell.path("p.csv")).status().unwrap().success());
    assert_eq!(client.check("x: real[n] := load(\"p.csv\")").len(), 0);
    assert!(message(&client.check("USE \"p.csv\"")[0]).contains("only an ordinary file"));
}

#[test]
fn formats_in_the_configured_style() {
    let mut client = Client::new();
    let options = json!({"options": {"tabSize": 4, "insertSpaces": true}});
    let edits = client.show("a := 1\r\n𝑥:=a*2\r\n").ask("formatting", options.clone());
    assert_eq!((edited(&client.text, &edits), edits.as_array().unwrap().len()), ("a := 1\r\n𝑥 := a × 2\r\n".into(), 1));
    client.notify("workspace/didChangeConfiguration", json!({"settings": {"shimmer": {"style": "plain"}}}));
    let edits = client.show("\n\ny := π²").ask("formatting", options.clone());
    assert_eq!(edited(&client.text, &edits), "y := \\pi^2\n");
    assert_eq!(client.show("y:=(").ask("formatting", options), Value::Null);
}

#[test]
fn every_feature_answers_at_every_keystroke() {
    let program = "/// é\nf(p, t := 1) := p.a × \\exp(|t|)\n||| b |||\n  ⬆ r := {a: [1.], \"{f(r[\"a\"], t: 2ⁿ):.1f}\"}\n|||\n∀ x ∈ r.a: C[i] := ∫ x dt";
    let mut client = Client::new();
    let params = json!({"range": whole_file(), "context": {"includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false}});
    for (at, _) in program.char_indices() {
        client.show(&format!("{}$0", &program[..at]));
        for feature in [
            "hover",
            "completion",
            "signatureHelp",
            "definition",
            "references",
            "documentSymbol",
            "inlayHint",
            "codeAction",
        ] {
            client.ask(feature, params.clone());
        }
    }
}
