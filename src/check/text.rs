//! Text with values filled in, and the statements that show it.

use shimmer_runtime::layout::{Action, Piece, Template};
use shimmer_runtime::value::{FormatCode, FormatKind};

use super::checker::{Checked, Checker};
use super::path::Complaint;
use super::value::{Tensor, Value};
use crate::ir::{Id, Scalar};
use crate::syntax::tree::{self, Expr, ExprKind, Reducer, TextPart};

/// A longer constant is joined when the program runs, where the length of the result is checked.
const LONGEST_JOINED: usize = 1 << 16;

/// A template in the making, and the leaves that fill it.
#[derive(Default)]
struct Filled {
    pieces: Vec<Piece>,
    leaves: Vec<Id>,
}

impl Filled {
    fn push_text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }
}

impl Checker<'_> {
    pub fn known_text(&self, value: &Value) -> Option<String> {
        let constant = self.graph[value.as_tensor()?.re].known.filter(|known| known.ty == Scalar::Text)?;
        Some(self.graph.texts.items[constant.bits as usize].clone())
    }

    pub fn text(&mut self, parts: &[TextPart]) -> Checked<Value> {
        let mut filled = Filled::default();
        self.fill_parts(&mut filled, parts)?;
        Ok(self.finish(filled).into())
    }

    /// Whether `a + b` is one text, rather than one for each element.
    pub fn joins_text(&self, a: &Value, b: &Value) -> bool {
        let texts = [a, b]
            .map(|side| side.as_tensor().map(|tensor| &self.graph[tensor.re]).filter(|node| node.ty == Scalar::Text));
        texts.iter().any(Option::is_some) && texts.iter().flatten().all(|node| node.rank == 0)
    }

    pub fn join_text(&mut self, a: &Value, b: &Value) -> Checked<Tensor> {
        let mut filled = Filled::default();
        self.fill(&mut filled, a, None)?;
        self.fill(&mut filled, b, None)?;
        Ok(self.finish(filled))
    }

    fn finish(&mut self, filled: Filled) -> Tensor {
        Tensor::fixed(match &filled.pieces[..] {
            [] => self.graph.text(""),
            [Piece::Text(text)] => self.graph.text(text),
            _ => self.graph.format(Template(filled.pieces), &filled.leaves),
        })
    }

    fn fill_parts(&mut self, filled: &mut Filled, parts: &[TextPart]) -> Checked<()> {
        let outcome = self.all(parts, |this, part| match part {
            TextPart::Literal(text) => {
                filled.push_text(text);
                Ok(())
            }
            TextPart::Value { value, format } => {
                let shown = this.value(value)?;
                this.at(value.span, |this| this.fill(filled, &shown, format.as_ref()))
            }
        });
        outcome.map(drop)
    }

    fn fill_expr(&mut self, filled: &mut Filled, expr: &Expr) -> Checked<()> {
        if let ExprKind::Text(parts) = &expr.kind {
            return self.fill_parts(filled, parts);
        }
        let value = self.value(expr)?;
        self.at(expr.span, |this| this.fill(filled, &value, None))
    }

    fn fill(&mut self, filled: &mut Filled, value: &Value, format: Option<&tree::FormatCode>) -> Checked<()> {
        let integer = value.as_tensor().and_then(|tensor| self.graph.known_int(tensor.re));
        if let Some(text) = self
            .known_text(value)
            .or(integer.map(|known| known.to_string()))
            .filter(|text| format.is_none() && text.len() <= LONGEST_JOINED)
        {
            filled.push_text(&text);
            return Ok(());
        }
        if let Some(tree::FormatCode { code, span }) = format {
            let kind = |tensor: Tensor| {
                if tensor.im.is_some() { FormatKind::Complex } else { self.graph[tensor.re].ty.into() }
            };
            let suits = |code: FormatCode| value.tensors().into_iter().try_for_each(|tensor| code.check(kind(tensor)));
            if let Err(error) = FormatCode::parse(code).and_then(suits) {
                return self.refuse_at(*span, error.message, error.help);
            }
        }
        let (layout, leaves) = self.laid_out(value, "shown")?;
        filled.pieces.push(Piece::Value(layout, format.map(|format| format.code.clone())));
        filled.leaves.extend(leaves);
        Ok(())
    }

    pub fn print(&mut self, items: &[Expr]) -> Checked<()> {
        let mut filled = Filled::default();
        self.all(items.iter().enumerate(), |this, (position, item)| {
            filled.push_text(if position > 0 { " " } else { "" });
            this.fill_expr(&mut filled, item)
        })?;
        self.effect(Some("PRINT"), Action::Print(Template(filled.pieces)), &filled.leaves);
        Ok(())
    }

    pub fn trace(&mut self, label: Piece, value: &Value) -> Checked<()> {
        let mut filled = Filled { pieces: vec![label], leaves: Vec::new() };
        self.fill(&mut filled, value, None)?;
        self.effect(None, Action::Trace(Template(filled.pieces)), &filled.leaves);
        Ok(())
    }

    pub fn assert(&mut self, condition: &Expr, message: Option<&Expr>) -> Checked<()> {
        let test = self.value(condition)?;
        let test = self.at(condition.span, |this| {
            let truths = this.each_scalar(&test, |this, x| this.truth(x, "what is asserted").map(Tensor::fixed))?;
            this.reduce_whole(Reducer::All, &truths)
        });
        let holds = test?.nodes()[0];
        let (fails, mut filled) = (self.graph.not(holds), Filled::default());
        filled.push_text(if self.frame.is_standard { "" } else { "assertion failed: " });
        match message {
            Some(message) => self.assuming(fails, |this| this.fill_expr(&mut filled, message))?,
            None => filled.push_text(&self.quote(condition.span)),
        }
        let (parts, reported) = self.complaint_of(filled, holds);
        self.require(holds, &reported, Complaint::new(&parts.iter().map(String::as_str).collect::<Vec<_>>()));
        Ok(())
    }

    /// A check reports a few plain scalars itself, on any device. Anything more is made into a text, if it fails.
    fn complaint_of(&mut self, mut filled: Filled, holds: Id) -> (Vec<String>, Vec<Id>) {
        let is_plain = filled.leaves.len() <= shimmer_runtime::device::FAILURE_VALUES
            && filled.leaves.iter().all(|&leaf| self.graph[leaf].rank == 0)
            && filled.pieces.iter().all(|piece| {
                matches!(piece, Piece::Text(_) | Piece::Value(shimmer_runtime::layout::Layout::Leaf, None))
            });
        if !is_plain {
            let start = match filled.pieces.first_mut() {
                Some(Piece::Text(start)) => std::mem::take(start),
                _ => String::new(),
            };
            let (text, empty) = (self.finish(filled).re, self.graph.text(""));
            return (vec![start, String::new()], vec![self.graph.select(holds, empty, text)]);
        }
        let mut parts = vec![String::new()];
        for piece in filled.pieces {
            match (piece, parts.last_mut()) {
                (Piece::Text(text), Some(last)) => last.push_str(&text),
                _ => parts.push(String::new()),
            }
        }
        (parts, filled.leaves)
    }
}
