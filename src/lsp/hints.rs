//! The sizes of arrays, shown where they are bound.

use lsp_types::{InlayHint, InlayHintKind, InlayHintLabel, InlayHintParams};

use super::Answer;
use super::document::alternatives;
use super::workspace::Workspace;
use crate::syntax::Node;
use crate::syntax::tree::StmtKind;

/// A longer type is shown by its sizes alone.
const LONGEST: usize = 32;

pub fn sizes(workspace: &Workspace, params: InlayHintParams) -> Answer<Vec<InlayHint>> {
    let Some(document) = workspace.document(&params.text_document.uri) else { return Ok(None) };
    let (analysis, shown) = (workspace.analysis(&document), document.lines.span(params.range));
    // The span of each name, and where its hint goes.
    let mut places = Vec::new();
    let mut pending: Vec<Node> = document.statements().iter().map(Node::Stmt).collect();
    while let Some(node) = pending.pop() {
        if node.span().end < shown.start || shown.end < node.span().start {
            continue;
        }
        pending.extend(node.children());
        let Node::Stmt(statement) = node else { continue };
        match &statement.kind {
            StmtKind::Bind { pattern, annotation: None, .. } => {
                places.extend(pattern.names().into_iter().map(|(_, span)| (span, span.end)));
            }
            StmtKind::Input { name, annotation: None, .. } => places.push((name.span, name.span.end)),
            StmtKind::Store { place: own, .. }
                if document.names().at(own.span.start as usize).is_some_and(|root| root.binding.is_some()) =>
            {
                places.push((own.root.span, own.span.end));
            }
            _ => {}
        }
    }
    places.sort_unstable();
    let hint = |(span, at): (_, u32)| {
        let types = analysis.types(span);
        let sizes = &types.iter().find(|own| own.is_array)?.name;
        let label = match alternatives(types) {
            whole if whole.chars().count() <= LONGEST => whole,
            _ => format!("{}{}", if sizes.starts_with('{') { "{…}" } else { "…" }, &sizes[sizes.rfind('[')?..]),
        };
        Some(InlayHint {
            position: document.lines.position(at as usize),
            label: InlayHintLabel::String(format!(": {label}")),
            kind: Some(InlayHintKind::TYPE),
            text_edits: None,
            tooltip: None,
            padding_left: None,
            padding_right: None,
            data: None,
        })
    };
    Ok(Some(places.into_iter().filter_map(hint).collect()))
}
