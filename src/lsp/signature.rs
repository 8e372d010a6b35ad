//! The parameters of the call that is being typed.

use lsp_types::*;

use super::Answer;
use super::document::Document;
use super::hover::markdown;
use super::navigation::source_of;
use super::workspace::Workspace;
use crate::catalogue::{Entry, Kind};
use crate::syntax::{Cursor, OpenCall};

pub fn help(workspace: &Workspace, params: SignatureHelpParams) -> Answer<SignatureHelp> {
    let Some((document, offset)) = workspace.place(&params.text_document_position_params) else { return Ok(None) };
    let Some(call) = Cursor::new(document.text(), offset).open_call() else { return Ok(None) };
    let Some(entry) = callee(workspace, &document, offset, &call).filter(|entry| entry.kind == Kind::Function) else {
        return Ok(None);
    };
    let units = |text: &str| text.encode_utf16().count() as u32;
    let mut start = units(&entry.name) + units("(");
    let parameter = |written: &String| {
        let label = ParameterLabel::LabelOffsets([start, start + units(written)]);
        start += units(written) + units(", ");
        ParameterInformation { label, documentation: None }
    };
    let active_parameter = Some(active(&entry, &call) as u32);
    let signature = SignatureInformation {
        parameters: Some(entry.parameters.iter().map(parameter).collect()),
        documentation: (!entry.doc.is_empty()).then(|| Documentation::MarkupContent(markdown(entry.doc))),
        label: entry.signature,
        active_parameter,
    };
    Ok(Some(SignatureHelp { signatures: vec![signature], active_signature: Some(0), active_parameter }))
}

fn callee(workspace: &Workspace, document: &Document, offset: usize, call: &OpenCall) -> Option<Entry> {
    let names = document.names();
    let own = names.visible_at(offset).find(|&symbol| names.symbols[symbol].name == call.callee);
    match own.filter(|_| call.module.is_none()) {
        Some(symbol) => names.bindings_above(offset)[symbol]?.binding.as_ref()?.entry.clone(),
        None => source_of(workspace, document, call.module.as_deref(), &call.callee)?.entry(&call.callee),
    }
}

/// Past the last parameter if there is none for the argument at hand.
fn active(entry: &Entry, call: &OpenCall) -> usize {
    let mut parameters = entry.parameters.iter();
    match &call.label {
        Some(label) => {
            let named = parameters.position(|own| own.split(['?', '…', ':', ' ']).next() == Some(label));
            named.unwrap_or(entry.parameters.len())
        }
        None => parameters.position(|own| own.ends_with('…')).map_or(call.position, |rest| rest.min(call.position)),
    }
}
