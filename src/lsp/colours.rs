//! Semantic tokens, which colour a program in an editor that has no grammar for it.

use lsp_types::{SemanticToken, SemanticTokenType, SemanticTokens, SemanticTokensParams, SemanticTokensResult};

use super::Answer;
use super::names::Role;
use super::workspace::Workspace;
use crate::syntax::{self, Class};

pub const LEGEND: [SemanticTokenType; 8] = [
    SemanticTokenType::COMMENT,
    SemanticTokenType::NUMBER,
    SemanticTokenType::STRING,
    SemanticTokenType::KEYWORD,
    SemanticTokenType::FUNCTION,
    SemanticTokenType::PARAMETER,
    SemanticTokenType::PROPERTY,
    SemanticTokenType::NAMESPACE,
];

pub fn colours(workspace: &Workspace, params: SemanticTokensParams) -> Answer<SemanticTokensResult> {
    let Some(document) = workspace.document(&params.text_document.uri) else { return Ok(None) };
    let (text, names) = (document.text(), document.names());
    let (mut data, mut last) = (Vec::new(), lsp_types::Position::default());
    for (part, class) in syntax::classify(text).into_iter().filter(|(part, _)| !part.is_empty()) {
        let role = || names.at(part.start).map(|mention| &names.symbols[mention.symbol].role);
        let colour = match class {
            Class::Comment => SemanticTokenType::COMMENT,
            Class::Number => SemanticTokenType::NUMBER,
            Class::Text => SemanticTokenType::STRING,
            Class::Keyword => SemanticTokenType::KEYWORD,
            Class::Name if text[part.end..].starts_with('(') => SemanticTokenType::FUNCTION,
            Class::Name if role() == Some(&Role::Parameter) => SemanticTokenType::PARAMETER,
            Class::Name if role() == Some(&Role::Field) => SemanticTokenType::PROPERTY,
            Class::Name if role() == Some(&Role::Block) => SemanticTokenType::NAMESPACE,
            Class::Name | Class::Error => continue,
        };
        let start = document.lines.position(part.start);
        data.push(SemanticToken {
            delta_line: start.line - last.line,
            delta_start: start.character - if start.line == last.line { last.character } else { 0 },
            length: text[part].encode_utf16().count() as u32,
            token_type: LEGEND.iter().position(|own| *own == colour).unwrap_or(0) as u32,
            token_modifiers_bitset: 0,
        });
        last = start;
    }
    Ok(Some(SemanticTokens { result_id: None, data }.into()))
}
