//! Formatting a whole file, from its bytes.

use std::sync::Arc;

use super::compiler::{CompressionLevel, decode};
use super::error::Error;
use crate::source::Sources;
use crate::syntax::{self, Style};

impl From<CompressionLevel> for Style {
    fn from(level: CompressionLevel) -> Self {
        match level {
            CompressionLevel::T1 => Style::Glyphs,
            CompressionLevel::T3 => Style::Compact,
            CompressionLevel::T4 => Style::Plain,
        }
    }
}

/// Every line ends as the first one did.
pub(crate) fn format(name: &str, bytes: &[u8], style: Style) -> Result<String, Error> {
    let mut sources = Sources::default();
    let file = sources.add(name, decode(name, bytes)?);
    let sources = Arc::new(sources);
    let formatted = syntax::format(file, &sources.file(file).text, style)
        .map_err(|errors| Error::all(errors.into_iter().map(|error| Error::located(error, &sources)).collect()))?;
    // In UTF-16 a zero byte stands between the two.
    let first_line = bytes.iter().take_while(|&&byte| byte != b'\n').filter(|&&byte| byte != 0);
    Ok(if first_line.last() == Some(&b'\r') { formatted.replace('\n', "\r\n") } else { formatted })
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::super::files::Disk;
    use super::*;
    use crate::check;
    use crate::corpus::{self, Sample};

    /// What the checker makes of a text: how many errors and warnings, and every node that the outputs need.
    fn meaning(sample: &Sample, text: &str) -> (usize, Vec<String>) {
        let mut sources = Sources::default();
        let main = sources.add(&*sample.name, text);
        let (program, diagnostics) = check::check(&mut sources, main, &check::Options::default(), &Disk);
        let nodes = program.iter().flat_map(|program| {
            let outputs = program.outputs.iter().flat_map(|output| output.leaves.iter().copied());
            let nodes = program.graph.reachable(&outputs.chain([program.effects]).collect::<Vec<_>>(), |_| true);
            nodes.into_iter().map(|node| {
                let node = &program.graph[node];
                format!("{:?} {:?} {:?}", node.op, node.ty, node.operands)
            })
        });
        (diagnostics.len(), nodes.collect())
    }

    #[test]
    fn every_program_compiles_to_the_same_ir_in_every_style() {
        corpus::well_formed().par_iter().for_each(|sample| {
            let before = meaning(sample, &sample.text);
            for style in [Style::Glyphs, Style::Compact, Style::Plain] {
                let formatted = format(&sample.name, sample.text.as_bytes(), style).unwrap();
                let is_same = formatted == sample.text || meaning(sample, &formatted) == before;
                assert!(is_same, "{} changes in {style:?}:\n{formatted}", sample.name);
            }
        });
    }
}
