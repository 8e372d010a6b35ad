//! A figure as SVG or PNG, drawn by `plotters` with a font of our own.

use std::error::Error;
use std::ops::Range;
use std::sync::Once;

use base64::prelude::{BASE64_STANDARD, Engine};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::marks::{Grid, Pixel, Strokes};
use super::{Figure, Format, numbers};
use crate::layout::Picture;

/// `plotters` has only whole coordinates and no smoothing, so all is drawn at twice the size at which it is shown.
const WIDTH: u32 = 1800;
const HEIGHT: u32 = 1120;
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
const TEXT: i32 = 30;
/// About the width of a digit.
const LETTER: i32 = 17;
const LINE: i32 = 4;
const DOT: i32 = 6;
/// With more points than this after they have been cut down, series are drawn as an image.
const MOST_POINTS: usize = 40_000;
const MOST_NAMES: usize = 20;
/// Okabe and Ito's colours, which stay apart for the colour-blind, less the yellow.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Pixels to be laid over the drawing, by rows, as RGBA.
struct Layer {
    corner: Pixel,
    width: usize,
    pixels: Vec<[u8; 4]>,
}

pub fn draw(figure: &Figure, format: Format) -> Outcome<Vec<u8>> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let registered = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        assert!(registered.is_ok(), "the embedded font is sound");
    });
    match format {
        Format::Svg => as_svg(figure),
        Format::Png => as_png(figure),
    }
}

fn as_svg(figure: &Figure) -> Outcome<Vec<u8>> {
    let mut text = String::new();
    let layers = draw_on(&SVGBackend::with_string(&mut text, (WIDTH, HEIGHT)).into_drawing_area(), figure, false)?;
    let size = |scale| format!(r#"width="{}" height="{}""#, WIDTH / scale, HEIGHT / scale);
    let mut text = text.replacen(&size(1), &(size(2) + r#" stroke-linejoin="round""#), 1);
    text.truncate(text.rfind("</svg>").unwrap_or(text.len()));
    for Layer { corner: (x, y), width, pixels } in layers {
        let height = pixels.len() / width;
        let data = BASE64_STANDARD.encode(encode(pixels.as_flattened(), width, height, png::ColorType::Rgba)?);
        let place = format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#);
        text += &format!("<image {place} href=\"data:image/png;base64,{data}\"/>\n");
    }
    Ok((text + "</svg>\n").into_bytes())
}

fn as_png(figure: &Figure) -> Outcome<Vec<u8>> {
    let (width, height) = (WIDTH as usize, HEIGHT as usize);
    let mut large = vec![[255; 3]; width * height];
    let layers = draw_on(
        &BitMapBackend::with_buffer(large.as_flattened_mut(), (WIDTH, HEIGHT)).into_drawing_area(),
        figure,
        true,
    )?;
    for layer in layers {
        for (row, pixels) in (layer.corner.1 as usize..).zip(layer.pixels.chunks(layer.width)) {
            let pairs = large[row * width + layer.corner.0 as usize..].iter_mut().zip(pixels);
            pairs.filter(|(_, pixel)| pixel[3] > 0).for_each(|(under, &[r, g, b, _])| *under = [r, g, b]);
        }
    }
    let mean = |position: usize| {
        let corner = position / (width / 2) * 2 * width + position % (width / 2) * 2;
        [0, 1, 2].map(|hue| {
            ([0, 1, width, width + 1].map(|at| u32::from(large[corner + at][hue])).iter().sum::<u32>() / 4) as u8
        })
    };
    let small: Vec<u8> = (0..large.len() / 4).flat_map(mean).collect();
    encode(&small, width / 2, height / 2, png::ColorType::Rgb)
}

fn encode(samples: &[u8], width: usize, height: usize, colour: png::ColorType) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(colour);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(samples)?;
    writer.finish()?;
    Ok(bytes)
}

fn draw_on<B: DrawingBackend<ErrorType: 'static>>(
    page: &DrawingArea<B, Shift>,
    figure: &Figure,
    is_bitmap: bool,
) -> Outcome<Vec<Layer>> {
    let (mut across, up) = figure.axes(8, 6);
    if across.widest_label() > 7 {
        across = figure.axes(4, 6).0;
    }
    let scale = (figure.picture == Picture::Heatmap).then(|| Axis::around(numbers(&figure.matrix), 6));
    let names = figure.named().map(|(_, name)| name.chars().count().min(30));
    let key = scale.iter().map(Axis::widest_label).chain(names).max().map_or(0, |letters| 90 + LETTER * letters as i32);
    let room = |label: &str| if label.is_empty() { 0 } else { 2 * TEXT };

    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(page)
        .margin(20)
        .margin_top(30 + room(&figure.title))
        .margin_right(20 + key.max(LETTER * across.widest_label() as i32 / 2))
        .x_label_area_size(2 * TEXT + room(&figure.xlabel))
        .y_label_area_size(LETTER * up.widest_label() as i32 + TEXT + room(&figure.ylabel))
        .build_cartesian_2d(across.clone(), up.clone())?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(if scale.is_some() { WHITE } else { RGBColor(228, 228, 228) }.stroke_width(2))
        .axis_style(BLACK.stroke_width(2))
        .set_all_tick_mark_size(10)
        .label_style((FONT, TEXT))
        .axis_desc_style((FONT, TEXT + 2))
        .x_desc(&figure.xlabel)
        .y_desc(&figure.ylabel)
        .draw()?;
    let (columns, rows) = chart.plotting_area().get_pixel_range();
    let grid = Grid { across: &across, up: &up, width: columns.len(), height: rows.len() };
    let corner = (columns.start, rows.start);
    let write = |text: &str, size: i32, side: HPos, at: Pixel| {
        page.draw_text(text, &TextStyle::from((FONT, size)).pos(Pos::new(side, VPos::Center)), at)
    };
    write(&figure.title, TEXT + 10, HPos::Center, ((columns.start + columns.end) / 2, 46))?;

    let (mut layers, left) = (Vec::new(), columns.end + 24);
    if let Some(scale) = scale {
        let palette: Vec<[u8; 4]> =
            (0..=255).map(|step| opaque(ViridisRGB::get_color(f64::from(step) / 255.0))).collect();
        let colour = |part: f64| if part.is_nan() { [0; 4] } else { palette[(part * 255.0) as usize] };
        let pixels = grid.means(&figure.matrix).into_iter().map(|mean| colour(scale.part(mean))).collect();
        let bar = (0..grid.height).flat_map(|row| [colour(1.0 - row as f64 / grid.height as f64); 36]).collect();
        layers.push(Layer { corner, width: grid.width, pixels });
        layers.push(Layer { corner: (left, rows.start), width: 36, pixels: bar });
        for (value, label) in &scale.ticks {
            write(label, TEXT, HPos::Left, (left + 50, scale.map(value, (rows.end, rows.start))))?;
        }
    }
    let colour = |series: usize| COLOURS[series % COLOURS.len()];
    let stroke = |line: &[Pixel], (x, y): Pixel, colour: RGBColor| match *line {
        [dot] => page.draw(&Circle::new((x + dot.0, y + dot.1), DOT, colour.filled())),
        _ => {
            let path: Vec<Pixel> = line.iter().map(|pixel| (x + pixel.0, y + pixel.1)).collect();
            page.draw(&PathElement::new(path, colour.stroke_width(LINE as u32)))
        }
    };
    let series: Vec<Strokes> = figure.series.iter().map(|series| grid.strokes(series)).collect();
    let is_dense = series.iter().map(|strokes| strokes.pixels.len()).sum::<usize>() > MOST_POINTS;
    let mut layer = Layer { corner, width: grid.width, pixels: vec![[0; 4]; grid.width * grid.height] };
    for (number, strokes) in series.iter().enumerate() {
        // The thick lines of `plotters` grow spikes at sharp corners, unless they are SVG's own.
        let has_lines = strokes.lines().any(|line| line.len() > 1);
        if is_dense || (has_lines && is_bitmap) {
            layer.paint(&grid.covered(strokes), if has_lines { LINE / 2 } else { DOT / 2 }, colour(number));
        }
        for line in strokes.lines().filter(|line| !is_dense && (line.len() == 1 || !is_bitmap)) {
            stroke(line, corner, colour(number))?;
        }
    }
    layers.extend(layer.pixels.iter().any(|pixel| pixel[3] > 0).then_some(layer));
    for (number, name) in figure.named().take(MOST_NAMES) {
        let y = rows.start + TEXT / 2 + number as i32 * (TEXT + 14);
        stroke(
            if figure.series[number].is_joined { &[(0, 0), (40, 0)] } else { &[(20, 0)] },
            (left, y),
            colour(number),
        )?;
        write(name, TEXT, HPos::Left, (left + 54, y))?;
    }
    page.present()?;
    Ok(layers)
}

fn opaque(RGBColor(red, green, blue): RGBColor) -> [u8; 4] {
    [red, green, blue, 255]
}

impl Layer {
    /// Paints a disc around each pixel that is covered.
    fn paint(&mut self, covered: &[bool], radius: i32, colour: RGBColor) {
        let (width, height, reach) = (self.width as i32, (covered.len() / self.width) as i32, -radius..=radius);
        let disc = reach.clone().flat_map(|x| reach.clone().map(move |y| (x, y)));
        let disc: Vec<Pixel> = disc.filter(|(x, y)| x * x + y * y <= radius * radius).collect();
        for (position, _) in (0..).zip(covered).filter(|(_, covered)| **covered) {
            for (x, y) in disc.iter().map(|(x, y)| (position % width + x, position / width + y)) {
                if (0..width).contains(&x) && (0..height).contains(&y) {
                    self.pixels[(y * width + x) as usize] = opaque(colour);
                }
            }
        }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first + (self.part(*value) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|&(value, _)| value).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.start..self.end
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|(own, _)| own == value).map_or(String::new(), |(_, label)| label.clone())
    }
}
