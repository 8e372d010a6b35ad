//! `∫`: telling samples from a function, and finding where the samples were taken.

use super::checker::{Checked, Checker};
use super::mentions::{expr_reads, read_by};
use super::path::Complaint;
use super::value::{Grade, Tensor, Value};
use crate::ir::Scalar;
use crate::syntax::tree::{Ident, Integral, Name};

impl Checker<'_> {
    pub fn integral(&mut self, integral: &Integral) -> Checked<Value> {
        let Integral { integrand, variable, limits, tolerance } = integral;
        let name = &variable.name;
        if let Some((from, to)) = limits
            && expr_reads(integrand, name)
        {
            self.refuse_samples_or_variable(integral)?;
            return self.adaptive_integral(integral, from, to);
        }
        let start = self.checkpoint();
        let samples = self.value(integrand)?;
        let (text, found) = (self.quote(integrand.span), self.a_value(&samples));
        match (samples.rank(&self.graph), limits) {
            (0, Some((from, to))) => {
                self.rewind(&start);
                return self.adaptive_integral(integral, from, to);
            }
            (0, None) => {
                let help = format!("give it limits, as in `∫ {text} d{name} from 0 to 1`");
                return self.refuse(
                    format!("an integral with no limits needs an array of samples, but `{text}` is {found}"),
                    help,
                );
            }
            _ => {}
        }
        if let Some(tolerance) = tolerance {
            return self.refuse_at(tolerance.span, "an integral of samples has no tolerance", "remove `within`");
        }
        let times = self.sample_times(variable, &samples, &text)?;
        let Some((from, to)) = limits else { return self.call_prelude("_trapezoids", &[samples, times]) };
        let (from, to) = self.operands(from, to)?;
        for limit in [&from, &to] {
            self.one_real(limit, "a limit")?;
        }
        self.call_prelude("_trapezoids_between", &[samples, times, from.value, to.value])
    }

    fn is_numeric(&self, name: &str, rank: usize) -> bool {
        let tensor = self.find_own(name).and_then(|variable| variable.held.value()?.as_tensor());
        tensor.is_some_and(|tensor| self.graph[tensor.re].rank == rank && self.graph[tensor.re].ty != Scalar::Text)
    }

    /// `∫ t × v dt from a to b`, where `t` and `v` are vectors.
    fn refuse_samples_or_variable(&mut self, integral: &Integral) -> Checked<()> {
        let name = &integral.variable.name;
        let is_other_vector = |other: &&Name| *other != name && self.is_numeric(other, 1);
        if !self.is_numeric(name, 1) || !read_by(&integral.integrand).iter().any(is_other_vector) {
            return Ok(());
        }
        let text = self.quote(integral.integrand.span);
        let help = format!(
            "to integrate the samples, bind `samples := {text}` first and write `∫ samples d{name} from …`; to integrate \
             a function, give its variable another name"
        );
        let message = format!("`{name}` could be the vector of sample points, or the variable of this integral");
        self.refuse_with(self.here(), message, help, self.integral_fixes(integral))
    }

    /// The vector of the places at which the samples were taken, or the distance between them.
    fn sample_times(&mut self, variable: &Ident, samples: &Value, text: &str) -> Checked<Value> {
        let (name, step): (_, Name) = (&variable.name, format!("d{}", variable.name).into());
        if self.is_numeric(name, 1) {
            let times = self.read(name, variable.span)?;
            let middle = format!(" samples, but `{name}` has ");
            let parts = [&format!("`{text}` has "), &*middle, ""];
            let count = self.agree(self.shape(samples)[0], self.shape(&times)[0], Complaint::new(&parts))?;
            return Ok(self.conform(&times, &[count]));
        }
        if self.is_numeric(&step, 0) {
            return self.read(&step, variable.span);
        }
        for name in [name, &step] {
            if self.find_own(name).is_some() {
                self.read(name, variable.span)?;
            }
        }
        let help = format!("bind `{name}` to the vector of sample points, or `{step}` to the distance between them");
        self.warn(
            format!("there is no vector `{name}` and no scalar `{step}`, so the samples are taken to be 1 apart"),
            help,
        );
        Ok(Tensor { re: self.graph.int(1), im: None, grade: Grade::Literal }.into())
    }
}
