//! A figure as lines of text, with no colour, so that it survives a pipe.

use super::axis::Axis;
use super::marks::Grid;
use super::{Figure, numbers};
use crate::layout::Picture;

const COLUMNS: usize = 64;
const ROWS: usize = 16;
const SYMBOLS: [char; 8] = ['•', '+', 'x', 'o', '*', '#', '@', '%'];
const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];

pub fn draw(figure: &Figure) -> String {
    let (mut across, up) = figure.axes(6, 4);
    if across.widest_label() > 7 {
        across = figure.axes(3, 4).0;
    }
    let grid = Grid { across: &across, up: &up, width: COLUMNS, height: ROWS };
    let symbol = |series: usize| SYMBOLS[series % SYMBOLS.len()];
    let mut legend: Vec<String> = figure.named().map(|(series, name)| format!("{} {name}", symbol(series))).collect();
    let cells = match &figure.series[..] {
        _ if figure.picture == Picture::Heatmap => {
            let scale = Axis::around(numbers(&figure.matrix), 4);
            let [low, high] = [scale.start, scale.end].map(|end| format!("{end:.3e}").parse().unwrap_or(end));
            legend.push(format!("{low:?} {} {high:?}", String::from_iter(SHADES)));
            let shade = |mean: f64| SHADES[((scale.part(mean) * SHADES.len() as f64) as usize).min(SHADES.len() - 1)];
            grid.means(&figure.matrix).into_iter().map(|mean| if mean.is_nan() { ' ' } else { shade(mean) }).collect()
        }
        [only] if only.name.is_empty() => {
            let dots = Grid { width: 2 * COLUMNS, height: 4 * ROWS, ..grid };
            braille(&dots.covered(&dots.strokes(only)))
        }
        series => {
            let mut cells = vec![' '; COLUMNS * ROWS];
            for (number, series) in series.iter().enumerate() {
                let covered = grid.covered(&grid.strokes(series));
                cells
                    .iter_mut()
                    .zip(covered)
                    .filter(|(_, covered)| *covered)
                    .for_each(|(cell, _)| *cell = symbol(number));
            }
            cells
        }
    };

    let (margin, place) = (up.widest_label(), |part: f64, size: usize| ((part * size as f64) as usize).min(size - 1));
    let centred = |text: &str| (!text.is_empty()).then(|| format!("{:margin$}  {text:^COLUMNS$}", ""));
    let mut lines = Vec::from_iter(centred(&figure.title));
    lines.extend((!figure.ylabel.is_empty()).then(|| figure.ylabel.clone()));
    for (row, cells) in cells.chunks(COLUMNS).enumerate() {
        let tick = up.ticks.iter().find(|(value, _)| place(1.0 - up.part(*value), ROWS) == row);
        let (label, edge) = tick.map_or(("", '│'), |(_, label)| (label.as_str(), '┤'));
        lines.push(format!("{label:>margin$} {edge}{}", String::from_iter(cells)));
    }
    let (mut edge, mut labels) = (['─'; COLUMNS], String::new());
    for (value, label) in &across.ticks {
        let column = place(across.part(*value), COLUMNS);
        let start = (margin + 2 + column).saturating_sub(label.len() / 2);
        if labels.is_empty() || start > labels.len() {
            edge[column] = '┬';
            labels = format!("{labels:start$}{label}");
        }
    }
    lines.extend([format!("{:margin$} └{}", "", String::from_iter(edge)), labels]);
    lines.extend(centred(&figure.xlabel).into_iter().chain(centred(&legend.join("   "))));
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// A character for each 2 × 4 dots.
fn braille(dots: &[bool]) -> Vec<char> {
    const BY_BIT: [(usize, usize); 8] = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];
    let cell = |position: usize| {
        let (left, top) = (position % COLUMNS * 2, position / COLUMNS * 4);
        let is_set = |&(x, y): &(usize, usize)| u32::from(dots[(top + y) * 2 * COLUMNS + left + x]);
        let bits = BY_BIT.iter().rev().fold(0, |bits, dot| bits << 1 | is_set(dot));
        char::from_u32(0x2800 + bits).filter(|_| bits > 0).unwrap_or(' ')
    };
    (0..COLUMNS * ROWS).map(cell).collect()
}
