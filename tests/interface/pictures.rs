//! `plot`, `scatter` and `heatmap`. docs/pictures.md holds what the terminal shows.

use std::fs;

use crate::shell::Shell;

#[test]
fn an_svg_has_its_labels_as_text_and_a_gap_at_nan() {
    let shell = Shell::with(
        r#"plot(0..<5, {up: [0, 1, nan, 3, 4], down: [4, 3, 2, 1, 0]}, title: "a < b & </svg>", file: "lines.svg")"#,
    );
    assert_eq!(shell.run("run main.shm").ok(), "");
    let svg = fs::read_to_string(shell.path("lines.svg")).unwrap();
    let lines: Vec<&str> = svg.lines().collect();
    assert!(["a &lt; b &amp; &lt;/svg&gt;", "up", "down"].iter().all(|text| lines.contains(text)), "{svg}");
    // One of each is in the legend.
    let strokes = |colour| lines.iter().filter(|line| line.starts_with("<polyline") && line.contains(colour)).count();
    assert_eq!((strokes("#0072B2"), strokes("#D55E00")), (3, 2));
}

#[test]
fn a_series_with_errors_is_dots_with_bars_that_the_axis_makes_room_for() {
    let shell = Shell::with(r#"plot({seen: [1, 2, 3], fit: [1, 2, 2]}, error: {seen: [1, nan, 47]}, file: "a.svg")"#);
    shell.run("run main.shm").ok();
    let svg = fs::read_to_string(shell.path("a.svg")).unwrap();
    let marks = |tag, colour| svg.lines().filter(|line| line.starts_with(tag) && line.contains(colour)).count();
    // One of each series' own mark is in the legend.
    assert_eq!([marks("<circle", "#0072B2"), marks("<polyline", "#0072B2")], [4, 2]);
    assert_eq!([marks("<circle", "#D55E00"), marks("<polyline", "#D55E00")], [0, 2]);
    assert!(["-40", "40"].iter().all(|tick| svg.lines().any(|line| line == *tick)), "{svg}");
}

#[test]
fn columns_may_have_an_x_each_and_an_empty_file_name_prints() {
    let done = Shell::with(r#"scatter([[0, 9], [1, 8]], [[0, 0], [1, 1]], file: "")"#).run("run main.shm");
    let marks = |row: &str| row.chars().filter(|mark| "•+".contains(*mark)).collect::<String>();
    let rows: Vec<String> = done.ok().lines().map(marks).filter(|marks| !marks.is_empty()).collect();
    assert_eq!(rows, ["•+"; 3], "two rows and the legend");
}

#[test]
fn a_file_does_not_grow_with_its_data() {
    let shell = Shell::with(
        "x := linspace(0, 1, 500_000)\nplot(x, sin(1e6 × x), file: \"line.svg\")\n\
         heatmap(reshape(x, [1000, 500]), file: \"map.png\")",
    );
    shell.run("run main.shm").ok();
    assert!(fs::read(shell.path("line.svg")).unwrap().len() < 100_000);
    assert!(fs::read(shell.path("map.png")).unwrap().starts_with(b"\x89PNG\r\n\x1a\n"));
}

#[test]
fn nothing_to_draw_is_no_fault_and_a_title_cannot_drive_the_terminal() {
    let program = "plot(zeros(0))\nscatter([nan], [1], title: \"\u{1b}[2J\")\nheatmap(zeros([0, 3]))";
    let done = Shell::with(program).run("run main.shm");
    assert_eq!(done.ok().matches('└').count(), 3);
    assert!(!done.stdout.contains('\u{1b}'));
}

#[test]
fn mistakes_are_explained() {
    let fails = |program: &str, words| Shell::with(program).run("run main.shm").fails(1, words);
    fails("plot([1, 2], {a: [1, 2, 3]})", &["`[1, 2]` has 2 items", "the field `a` has 3"]);
    fails("plot([1, im])", &["real numbers", "re(z)"]);
    fails("plot(ones([2, 3]), ones([2, 4]))", &["has 3 columns", "has 4"]);
    fails("plot(ones([2, 3]), [1, 2])", &["a vector"]);
    fails("plot([1, 2], error: [1, 2, 3])", &["`[1, 2]` has 2 items", "`[1, 2, 3]` has 3"]);
    fails("plot({a: [1, 2]}, error: {b: [1, 2]})", &["has no series `b`"]);
    fails("heatmap([1, 2])", &["a matrix"]);
    fails("plot([1, 2], title: 3)", &["`title` must be text"]);
    fails("plot([1, 2], file: \"a.gif\")", &["`.svg` or `.png`"]);
    fails("plot([1, 2], file: \"none/a.svg\")", &["there is no folder"]);
}
