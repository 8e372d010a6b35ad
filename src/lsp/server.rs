//! The life of a session, and which feature answers which message.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;

use lsp_server::{ErrorCode, Message, ResponseError};
use lsp_types::notification::{self as told, Notification};
use lsp_types::request::{self as asked, Request};
use lsp_types::{PublishDiagnosticsParams, Uri};
use serde_json::{Value, json};

use super::workspace::{Workspace, path_of};
use super::{colours, completion, diagnostics, formatting, hints, hover, navigation, rename, signature};

const BUG: &str = "this is a bug in Shimmer; please report it, with the program that caused it";

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Serving,
    ShutDown,
}

pub struct Server<W> {
    output: W,
    phase: Phase,
    workspace: Workspace,
    /// Whether the client can be asked to say when files change on the disk.
    can_watch: bool,
}

type Outcome = Result<Value, ResponseError>;

fn refusal(code: ErrorCode, message: impl ToString) -> ResponseError {
    ResponseError { code: code as i32, message: message.to_string(), data: None }
}

/// A panic has been written to standard error, which editors keep as the server's log.
fn guarded<T>(work: impl FnOnce() -> Result<T, ResponseError>) -> Result<T, ResponseError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(refusal(ErrorCode::InternalError, BUG)))
}

impl<W: Write> Server<W> {
    pub fn new(output: W) -> Self {
        Server { output, phase: Phase::Starting, workspace: Workspace::default(), can_watch: false }
    }

    /// Files are checked only while no message waits, so a burst of edits costs one check.
    pub fn run(mut self, inbox: &Receiver<Vec<u8>>) -> io::Result<bool> {
        loop {
            let body = match inbox.try_recv() {
                Ok(body) => body,
                Err(_) if self.phase == Phase::Serving && self.report_on_a_file()? => continue,
                Err(_) => match inbox.recv() {
                    Ok(body) => body,
                    Err(_) => break,
                },
            };
            match serde_json::from_slice(&body) {
                Ok(Message::Notification(notification)) if notification.method == told::Exit::METHOD => break,
                Ok(Message::Notification(notification)) => self.take_notice(notification)?,
                Ok(Message::Request(lsp_server::Request { id, method, params })) => {
                    let response_result = guarded(|| self.respond(&method, params));
                    self.send(lsp_server::Response { id, response_result })?;
                }
                Ok(Message::Response(_)) => {}
                Err(_) => self.reject(&body)?,
            }
        }
        Ok(self.phase == Phase::ShutDown)
    }

    fn send(&mut self, message: impl Into<Message>) -> io::Result<()> {
        message.into().write(&mut self.output)
    }

    /// `lsp_server` has no response without an id.
    fn reject(&mut self, body: &[u8]) -> io::Result<()> {
        let (id, error) = match serde_json::from_slice::<Value>(body) {
            Ok(value) => (value["id"].clone(), refusal(ErrorCode::InvalidRequest, "this is no JSON-RPC message")),
            Err(error) => (Value::Null, refusal(ErrorCode::ParseError, error)),
        };
        let text = json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string();
        write!(self.output, "Content-Length: {}\r\n\r\n{text}", text.len())?;
        self.output.flush()
    }

    fn respond(&mut self, method: &str, params: Value) -> Outcome {
        match (self.phase, method) {
            (Phase::Starting, asked::Initialize::METHOD) => Ok(self.initialize(&params)),
            (Phase::Starting, _) => Err(refusal(ErrorCode::ServerNotInitialized, "`initialize` must come first")),
            (Phase::ShutDown, _) => Err(refusal(ErrorCode::InvalidRequest, "the server has been shut down")),
            (_, asked::Initialize::METHOD) => Err(refusal(ErrorCode::InvalidRequest, "the server is initialized")),
            (_, asked::Shutdown::METHOD) => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            _ => self.ask_a_feature(method, params),
        }
    }

    fn ask_a_feature(&self, method: &str, params: Value) -> Outcome {
        macro_rules! features {
            ($($request:ident => $feature:path,)*) => {
                match method {
                    $(asked::$request::METHOD => self.answer::<asked::$request>(params, $feature),)*
                    _ => Err(refusal(ErrorCode::MethodNotFound, format!("`{method}` is not supported"))),
                }
            };
        }
        features! {
            HoverRequest => hover::hover,
            Completion => completion::complete,
            SignatureHelpRequest => signature::help,
            GotoDefinition => navigation::definition,
            References => navigation::references,
            DocumentHighlightRequest => navigation::highlights,
            DocumentSymbolRequest => navigation::symbols,
            PrepareRenameRequest => rename::prepare,
            Rename => rename::rename,
            InlayHintRequest => hints::sizes,
            SemanticTokensFullRequest => colours::colours,
            Formatting => formatting::format,
            CodeActionRequest => diagnostics::fixes,
        }
    }

    fn answer<R: Request>(
        &self,
        params: Value,
        feature: fn(&Workspace, R::Params) -> Result<R::Result, String>,
    ) -> Outcome {
        let params = serde_json::from_value(params).map_err(|error| refusal(ErrorCode::InvalidParams, error))?;
        let result = feature(&self.workspace, params).map_err(|why| refusal(ErrorCode::RequestFailed, why))?;
        serde_json::to_value(result).map_err(|error| refusal(ErrorCode::InternalError, error))
    }

    /// Only what is needed is read, so that no odd field elsewhere can stop the start.
    fn initialize(&mut self, params: &Value) -> Value {
        let folders = params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        let roots = folders.chain([&params["rootUri"]]).filter_map(|uri| path_of(&uri.as_str()?.parse().ok()?));
        self.workspace.roots = roots.collect();
        self.workspace.configure(&params["initializationOptions"]);
        self.can_watch = params["capabilities"]["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true;
        self.phase = Phase::Serving;
        json!({
            "serverInfo": {"name": "shimmer", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": "utf-16",
                "textDocumentSync": {"openClose": true, "change": lsp_types::TextDocumentSyncKind::INCREMENTAL, "save": true},
                "hoverProvider": true,
                "completionProvider": {"triggerCharacters": [".", "\\", "\""]},
                "signatureHelpProvider": {"triggerCharacters": ["(", ","], "retriggerCharacters": [":"]},
                "definitionProvider": true,
                "referencesProvider": true,
                "documentHighlightProvider": true,
                "documentSymbolProvider": true,
                "renameProvider": {"prepareProvider": true},
                "inlayHintProvider": true,
                "semanticTokensProvider": {"full": true, "legend": {"tokenTypes": colours::LEGEND, "tokenModifiers": []}},
                "documentFormattingProvider": true,
                "codeActionProvider": {"codeActionKinds": [lsp_types::CodeActionKind::QUICKFIX]},
            },
        })
    }

    fn take_notice(&mut self, lsp_server::Notification { method, params }: lsp_server::Notification) -> io::Result<()> {
        fn read<N: Notification>(params: Value) -> Result<N::Params, ResponseError> {
            serde_json::from_value(params).map_err(|error| refusal(ErrorCode::InvalidParams, error))
        }
        if self.phase != Phase::Serving {
            return Ok(());
        }
        if method == told::Initialized::METHOD && self.can_watch {
            return self.watch_files();
        }
        let workspace = &mut self.workspace;
        let closed = guarded(|| {
            match &*method {
                told::DidOpenTextDocument::METHOD => workspace.open(read::<told::DidOpenTextDocument>(params)?),
                told::DidChangeTextDocument::METHOD => workspace.change(read::<told::DidChangeTextDocument>(params)?),
                told::DidCloseTextDocument::METHOD => {
                    let uri = read::<told::DidCloseTextDocument>(params)?.text_document.uri;
                    workspace.close(&uri);
                    return Ok(Some(uri));
                }
                told::DidSaveTextDocument::METHOD | told::DidChangeWatchedFiles::METHOD => workspace.forget_checks(),
                told::DidChangeConfiguration::METHOD => workspace.configure(&params["settings"]["shimmer"]),
                _ => {}
            }
            Ok(None)
        });
        match closed {
            Ok(Some(uri)) => self.publish(uri, None, Vec::new()),
            Ok(None) => Ok(()),
            Err(error) => {
                let message = format!("`{method}` was ignored: {}", error.message);
                let params = json!({"type": lsp_types::MessageType::ERROR, "message": message});
                self.send(lsp_server::Notification::new(told::LogMessage::METHOD.to_owned(), params))
            }
        }
    }

    /// A program's types depend on its modules and its data files.
    fn watch_files(&mut self) -> io::Result<()> {
        let watchers = json!([{"globPattern": "**/*.{shm,shimmer,csv,tsv,json,jsonl,npy,npz,safetensors}"}]);
        let method = told::DidChangeWatchedFiles::METHOD;
        let params =
            json!({"registrations": [{"id": method, "method": method, "registerOptions": {"watchers": watchers}}]});
        self.send(lsp_server::Request::new(0.into(), asked::RegisterCapability::METHOD.to_owned(), params))
    }

    /// Says whether there was one whose diagnostics were out of date.
    fn report_on_a_file(&mut self) -> io::Result<bool> {
        let Some((uri, version)) = self.workspace.next_unreported() else { return Ok(false) };
        let found = guarded(|| Ok(diagnostics::of(&self.workspace, &uri)));
        let bug = |error: ResponseError| vec![lsp_types::Diagnostic::new_simple(Default::default(), error.message)];
        self.publish(uri, Some(version), found.unwrap_or_else(bug)).map(|()| true)
    }

    fn publish(&mut self, uri: Uri, version: Option<i32>, diagnostics: Vec<lsp_types::Diagnostic>) -> io::Result<()> {
        let params = PublishDiagnosticsParams { uri, diagnostics, version };
        self.send(lsp_server::Notification::new(told::PublishDiagnostics::METHOD.to_owned(), params))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_that_panics_gives_an_error_and_the_next_request_is_answered() {
        let mut server = Server::new(Vec::new());
        server.respond("initialize", json!({})).unwrap();
        let document = json!({"uri": "untitled:a", "languageId": "shimmer", "version": 1, "text": "x := 1"});
        let opened =
            lsp_server::Notification::new("textDocument/didOpen".to_owned(), json!({"textDocument": document}));
        server.take_notice(opened).unwrap();
        let place = json!({"textDocument": {"uri": "untitled:a"}, "position": {"line": 0, "character": 0}});
        let outcome = guarded(|| server.answer::<asked::HoverRequest>(place.clone(), |_, _| panic!("on purpose")));
        assert_eq!(outcome.unwrap_err().code, ErrorCode::InternalError as i32);
        assert!(server.respond("textDocument/hover", place).unwrap().to_string().contains("x: int"));
    }
}
