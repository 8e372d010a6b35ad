//! The range of an axis, and its ticks.

#[derive(Clone, Debug)]
pub struct Axis {
    /// At the left or at the bottom.
    pub start: f64,
    pub end: f64,
    pub ticks: Vec<(f64, String)>,
}

/// Beyond this a range would overflow when it is padded.
const LARGEST: f64 = f64::MAX / 4.0;

impl Axis {
    /// From the least finite value to the greatest.
    pub fn around<'a>(values: impl IntoIterator<Item = &'a f64>, ticks: usize) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = finite.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (low.min(x), high.max(x)));
        let (low, high) = (low.clamp(-LARGEST, LARGEST), high.clamp(-LARGEST, LARGEST));
        let (start, end) = match low.abs().max(high.abs()) {
            _ if low > high => (0.0, 1.0),
            size if size < 1e-290 => (-1.0, 1.0),
            // Ticks must differ in more than their last bits.
            size if high - low <= 1e-14 * size => (low - size / 10.0, high + size / 10.0),
            _ => (low, high),
        };
        Axis { start, end, ticks: round_numbers(start, end, (end - start) / ticks as f64) }
    }

    /// With a cell around each whole number from 0.
    pub fn of_cells(count: usize, ticks: usize) -> Self {
        let last = count.saturating_sub(1) as f64;
        Axis { start: -0.5, end: last + 0.5, ticks: round_numbers(0.0, last, (last / ticks as f64).max(1.0)) }
    }

    pub fn padded(self) -> Self {
        let margin = (self.end - self.start) * 0.03;
        Axis { start: self.start - margin, end: self.end + margin, ..self }
    }

    pub fn reversed(self) -> Self {
        Axis { start: self.end, end: self.start, ..self }
    }

    /// From 0 at the start to 1 at the end.
    pub fn part(&self, value: f64) -> f64 {
        ((value - self.start) / (self.end - self.start)).clamp(0.0, 1.0)
    }

    /// In characters.
    pub fn widest_label(&self) -> usize {
        self.ticks.iter().map(|(_, label)| label.len()).max().unwrap_or(0)
    }
}

/// The multiples, from `low` to `high`, of the step of 1, 2 or 5 times a power of ten that is nearest to `gap`.
fn round_numbers(low: f64, high: f64, gap: f64) -> Vec<(f64, String)> {
    let power = gap.log10().floor() as i32;
    let (digit, power) = match gap / 10f64.powi(power) {
        ..1.5 => (1.0, power),
        ..3.2 => (2.0, power),
        ..7.1 => (5.0, power),
        _ => (1.0, power + 1),
    };
    let (step, size) = (digit * 10f64.powi(power), low.abs().max(high.abs()));
    let label = |value: f64| match value {
        _ if (1e-3..1e7).contains(&size) => format!("{value:.*}", (-power).max(0) as usize),
        0.0 => "0".to_owned(),
        _ => format!("{value:.*e}", ((value.abs().log10() + 1e-9).floor() as i32 - power).max(0) as usize),
    };
    let multiples = (low / step - 1e-6).ceil() as i64..=(high / step + 1e-6).floor() as i64;
    multiples.map(|multiple| multiple as f64 * step).map(|value| (value, label(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_distinct() {
        let labels = |values: &[f64]| {
            Axis::around(values, 4).ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(labels(&[-0.1, 0.3, f64::NAN, f64::INFINITY]), "-0.1 0.0 0.1 0.2 0.3");
        assert_eq!(labels(&[1959.0, 2024.0]), "1960 1980 2000 2020");
        assert_eq!(labels(&[0.0, 2e-9]), "0 5e-10 1.0e-9 1.5e-9 2.0e-9");
        assert_eq!(labels(&[1000.001, 1000.004]), "1000.001 1000.002 1000.003 1000.004");
        assert_eq!(labels(&[10.0]), "9.0 9.5 10.0 10.5 11.0");
        assert_eq!(labels(&[]), "0.0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels(&[f64::MIN, f64::MAX]), "-4e307 -2e307 0 2e307 4e307");
    }
}
