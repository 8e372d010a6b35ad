//! A small editor. In the texts that it is given, `$0` marks the cursor.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::shell::Shell;

pub struct Client {
    pub shell: Shell,
    server: Child,
    input: ChildStdin,
    inbox: Receiver<Value>,
    /// Notifications that came while a response was awaited.
    unread: Vec<Value>,
    count: i64,
    /// The file that was shown last, its text and its cursor.
    pub file: String,
    pub text: String,
    cursor: Value,
}

impl Client {
    /// A server that has not been initialized.
    pub fn start(shell: Shell) -> Self {
        let mut server = shell.command(&["lsp"]).spawn().unwrap();
        let (input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let (sender, inbox) = channel();
        std::thread::spawn(move || {
            let mut header = String::new();
            while output.read_line(&mut header).unwrap() > 0 && output.read_line(&mut header).unwrap() > 0 {
                let mut body = vec![0; header.strip_prefix("Content-Length: ").unwrap().trim().parse().unwrap()];
                output.read_exact(&mut body).unwrap();
                let _ = sender.send(serde_json::from_slice(&body).unwrap());
                header.clear();
            }
        });
        let (file, text) = (String::new(), String::new());
        Client { shell, server, input, inbox, unread: Vec::new(), count: 0, file, text, cursor: Value::Null }
    }

    pub fn within(shell: Shell) -> Self {
        let mut client = Client::start(shell);
        client.request("initialize", json!({"rootUri": client.uri(""), "capabilities": {}}));
        client.notify("initialized", json!({}));
        client
    }

    pub fn new() -> Self {
        Client::within(Shell::with(""))
    }

    pub fn uri(&self, name: &str) -> String {
        let folder = self.shell.path("").canonicalize().unwrap();
        format!("file://{}/{}", folder.display(), name.replace(' ', "%20"))
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.input.write_all(bytes).unwrap();
    }

    pub fn send(&mut self, body: &str) {
        self.send_bytes(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// The first message that `accepts` takes. The wait only keeps a dead server from hanging the test.
    pub fn receive(&mut self, accepts: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(position) = self.unread.iter().position(&accepts) {
                return self.unread.remove(position);
            }
            self.unread.push(self.inbox.recv_timeout(Duration::from_secs(300)).expect("the server answers"));
        }
    }

    /// The whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.count += 1;
        let id = self.count;
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    pub fn open(&mut self, file: &str, marked: &str) -> &mut Self {
        let before = marked.split("$0").next().unwrap();
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        self.cursor = json!({"line": before.matches('\n').count(), "character": column});
        (self.file, self.text, self.count) = (file.to_owned(), marked.replace("$0", ""), self.count + 1);
        let item = json!({"uri": self.uri(file), "languageId": "shimmer", "version": self.count, "text": self.text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
        self
    }

    pub fn show(&mut self, marked: &str) -> &mut Self {
        self.open("main.shm", marked)
    }

    /// Shows a text, and gives its diagnostics.
    pub fn check(&mut self, marked: &str) -> Vec<Value> {
        let version = self.show(marked).count;
        self.diagnostics("main.shm", version)
    }

    pub fn diagnostics(&mut self, file: &str, version: i64) -> Vec<Value> {
        let uri = self.uri(file);
        let published =
            self.receive(|message| message["params"]["uri"] == uri && message["params"]["version"] == version);
        published["params"]["diagnostics"].as_array().unwrap().clone()
    }

    /// The whole response to a request about the cursor of the file that was shown last.
    pub fn try_asking(&mut self, feature: &str, mut params: Value) -> Value {
        (params["textDocument"], params["position"]) = (json!({"uri": self.uri(&self.file)}), self.cursor.clone());
        self.request(&format!("textDocument/{feature}"), params)
    }

    #[track_caller]
    pub fn ask(&mut self, feature: &str, params: Value) -> Value {
        let response = self.try_asking(feature, params);
        assert!(response["error"].is_null(), "{response}");
        response["result"].clone()
    }

    /// Gives the exit status.
    pub fn exit(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }
}

pub fn whole_file() -> Value {
    json!({"start": {"line": 0, "character": 0}, "end": {"line": 9999, "character": 0}})
}

/// The text with the edits made, counted in UTF-16 as an editor counts.
pub fn edited(text: &str, edits: &Value) -> String {
    let offset = |position: &Value| {
        let lines = text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize);
        lines.map(|line| line.encode_utf16().count()).sum::<usize>() + position["character"].as_u64().unwrap() as usize
    };
    let mut edits: Vec<&Value> = edits.as_array().unwrap().iter().collect();
    edits.sort_by_key(|edit| offset(&edit["range"]["start"]));
    let mut units: Vec<u16> = text.encode_utf16().collect();
    for edit in edits.into_iter().rev() {
        let range = offset(&edit["range"]["start"])..offset(&edit["range"]["end"]);
        units.splice(range, edit["newText"].as_str().unwrap().encode_utf16());
    }
    String::from_utf16(&units).unwrap()
}

/// The text with `«` and `»` around each item's `range`.
pub fn marked<'a>(text: &str, items: impl IntoIterator<Item = &'a Value>) -> String {
    let mark = |at: &Value, text: &str| json!({"range": {"start": at, "end": at}, "newText": text});
    edited(
        text,
        &items
            .into_iter()
            .flat_map(|own| [mark(&own["range"]["start"], "«"), mark(&own["range"]["end"], "»")])
            .collect(),
    )
}
