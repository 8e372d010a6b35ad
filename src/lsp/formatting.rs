//! Formatting of a whole document.

use lsp_types::{DocumentFormattingParams, Position, Range, TextEdit};

use super::Answer;
use super::workspace::Workspace;
use crate::driver;

/// A syntax error is shown already, so it is no failure here: saving would report it a second time.
pub fn format(workspace: &Workspace, params: DocumentFormattingParams) -> Answer<Vec<TextEdit>> {
    let Some(document) = workspace.document(&params.text_document.uri) else { return Ok(None) };
    if document.syntax_errors().next().is_some() {
        return Ok(None);
    }
    let old = document.text();
    let new = driver::format("", old.as_bytes(), workspace.style).map_err(|error| error.to_string())?;
    // Only the lines that change are sent, so that the editor keeps its cursors and marks.
    let [old_lines, new_lines] = [old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    if old_lines.len() != new_lines.len() {
        return Ok(Some(vec![TextEdit::new(Range::new(Position::default(), document.lines.position(old.len())), new)]));
    }
    let mut end = 0;
    let edit = |(old, new): (&str, &str)| {
        end += old.len();
        let range = Range::new(document.lines.position(end - old.len()), document.lines.position(end));
        (old != new).then(|| TextEdit::new(range, new.to_owned()))
    };
    Ok(Some(old_lines.into_iter().zip(new_lines).filter_map(edit).collect()))
}
