//! Data, cut down to what a grid of pixels can show.

use super::axis::Axis;
use super::{Series, numbers};
use crate::value::Array;

/// From the top left.
pub type Pixel = (i32, i32);

pub struct Grid<'a> {
    pub across: &'a Axis,
    pub up: &'a Axis,
    pub width: usize,
    pub height: usize,
}

impl Grid<'_> {
    /// The pixels of a series, in unbroken lines. A line of one pixel is a dot.
    pub fn strokes(&self, series: &Series) -> Strokes {
        let pixels = series.x.iter().zip(&series.y).map(|(&x, &y)| self.pixel(x, y));
        let mut strokes = Strokes::default();
        if !series.is_joined {
            let (mut is_taken, mut bars) = (vec![false; self.width * self.height], series.bars());
            for (pixel, &x) in pixels.zip(&series.x) {
                let bar = bars.next().and_then(|[low, high]| Some([self.pixel(x, low)?, self.pixel(x, high)?]));
                let Some(pixel) = pixel else { continue };
                if !std::mem::replace(&mut is_taken[self.position(pixel)], true) {
                    strokes.pixels.extend(bar.into_iter().flatten());
                    strokes.end_line();
                    strokes.pixels.push(pixel);
                    strokes.end_line();
                }
            }
        } else {
            pixels.for_each(|pixel| match pixel {
                Some(pixel) => strokes.line_to(pixel),
                None => strokes.end_line(),
            });
            strokes.end_line();
        }
        strokes
    }

    fn pixel(&self, x: f64, y: f64) -> Option<Pixel> {
        let place = |part: f64, size: usize| (part * (size - 1) as f64 + 0.5) as i32;
        (x.is_finite() && y.is_finite())
            .then(|| (place(self.across.part(x), self.width), place(1.0 - self.up.part(y), self.height)))
    }

    fn position(&self, (x, y): Pixel) -> usize {
        y as usize * self.width + x as usize
    }

    /// For each pixel, by rows, whether the strokes pass through it.
    pub fn covered(&self, strokes: &Strokes) -> Vec<bool> {
        let mut covered = vec![false; self.width * self.height];
        for line in strokes.lines() {
            covered[self.position(line[0])] = true;
            for (&from, &to) in line.iter().zip(&line[1..]) {
                // Positions have 16 bits after the point.
                let steps = (to.0 - from.0).abs().max((to.1 - from.1).abs()).max(1);
                let pace = (((to.0 - from.0) << 16) / steps, ((to.1 - from.1) << 16) / steps);
                for step in 1..=steps {
                    let along = |start: i32, pace: i32| start + ((pace * step + (1 << 15)) >> 16);
                    covered[self.position((along(from.0, pace.0), along(from.1, pace.1)))] = true;
                }
            }
        }
        covered
    }

    /// For each pixel, the mean of the elements of a matrix that it lies over. Those that are NaN do not count.
    pub fn means(&self, matrix: &Array) -> Vec<f64> {
        let (rows, columns, elements) = (matrix.shape()[0], matrix.shape()[1], numbers(matrix));
        let under = |pixel: usize, pixels: usize, count: usize| {
            let first = if count < pixels { (2 * pixel + 1) * count / (2 * pixels) } else { pixel * count / pixels };
            first..((pixel + 1) * count / pixels).max(first + 1).min(count)
        };
        let mean = |position: usize| {
            let (down, along) = (position / self.width, position % self.width);
            let cells = under(down, self.height, rows)
                .flat_map(|row| &elements[row * columns..][under(along, self.width, columns)]);
            let (sum, count) = cells.filter(|x| !x.is_nan()).fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
            sum / count
        };
        (0..self.width * self.height).map(mean).collect()
    }
}

#[derive(Default)]
pub struct Strokes {
    pub pixels: Vec<Pixel>,
    /// Where each line ends among them.
    ends: Vec<usize>,
}

impl Strokes {
    pub fn lines(&self) -> impl Iterator<Item = &[Pixel]> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.pixels[start..end])
    }

    /// Within a column of pixels only the first, the highest, the lowest and the last point show.
    fn line_to(&mut self, next: Pixel) {
        let start = self.ends.last().copied().unwrap_or(0);
        match &mut self.pixels[start..] {
            [.., last] if *last == next => {}
            [.., first, high, low, last] if [first.0, high.0, low.0, last.0] == [next.0; 4] => {
                (high.1, low.1, last.1) = (high.1.min(low.1).min(last.1), high.1.max(low.1).max(last.1), next.1);
            }
            _ => self.pixels.push(next),
        }
    }

    fn end_line(&mut self) {
        if self.ends.last().copied().unwrap_or(0) < self.pixels.len() {
            self.ends.push(self.pixels.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_keeps_its_spikes_and_its_gaps() {
        let x: Vec<f64> = (0..100_000).map(f64::from).collect();
        let mut y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
        (y[12_345], y[70_000]) = (9.0, f64::NAN);
        let grid = Grid { across: &Axis::around(&x, 4), up: &Axis::around(&y, 4), width: 50, height: 20 };
        let strokes = grid.strokes(&Series { name: String::new(), x, y, error: None, is_joined: true });
        assert!(strokes.pixels.len() <= 4 * 51);
        assert!(strokes.pixels.contains(&(6, 0)));
        assert_eq!(strokes.lines().count(), 2);
    }
}
