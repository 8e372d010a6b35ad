use std::fmt::Write;

use shimmer_runtime::data;

use crate::{assert_fails, load};

#[track_caller]
fn assert_reads(content: impl AsRef<[u8]>, expected: &str) {
    let shown = load("t.csv", &content).map(|table| table.to_string()).map_err(|error| error.to_string());
    assert_eq!(shown, Ok(expected.to_owned()), "{:?}", String::from_utf8_lossy(content.as_ref()));
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_value() {
    let expected = r#"[{Ort: "Köln", x: 1234.5}, {Ort: "Wien", x: -2.0}, {Ort: "Graz", x: nan}]"#;
    let clean = "Ort,x\nKöln,1234.5\nWien,-2\nGraz,\n";
    for content in [
        clean,
        &format!("\u{feff}{clean}"),
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        &clean.replace('\n', "\r\r\n"),
        &clean.replace(',', "\t"),
        &clean.replace(',', " | "),
        &clean.replace('\n', ",\n"),
        &format!("Readings, March\n\n{clean}"),
        &format!("Readings\nby A, B, C\n{clean}\n \n"),
        &format!("Readings,\n,\n{clean},\n"),
        &format!("\"Best\" readings\n# Ort,y\n{clean}# the end\n"),
        &format!("# made by hand\n# {clean}"),
        &format!("sep=:\n{}", clean.replace(',', ":")),
        "Ort;x\nKöln;1234,5\nWien;-2\nGraz;NA",
        "Readings, March\nby me, today\nOrt;x\nKöln;1.234,5\nWien;−2\nGraz;",
        "Ort;x\nKöln;1\u{a0}234,5\nWien;-2,0\nGraz;#N/A",
        "\"Ort\", \"x\"\n\"Köln\", \"1,234.5\" \n\"Wien\",\"-2\"\n\"Graz\",\"\"",
        "Ort,x\nKöln,1.2345D+03\nWien,-２\nGraz,NaN",
    ] {
        assert_reads(content, expected);
    }
    assert_reads(b"Ort,x\nK\xf6ln,1234.5\nWien,-2\nGraz,\n", expected);
    for text in [clean, &format!("\u{feff}{clean}")] {
        assert_reads(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), expected);
        assert_reads(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn headers_and_columns() {
    assert_reads(",a\n0,1\n", "[{column1: 0.0, a: 1.0}]");
    assert_reads("a,b\n", "[]");
    assert_reads("y\n1,5\n2\n2,25\n3,5\n", "[{y: 1.5}, {y: 2.0}, {y: 2.25}, {y: 3.5}]");
    assert_reads("Title\n\ny\n1\n\"\"\n", "[{y: 1.0}, {y: nan}]");
    assert_reads("Title\n\"\"\ny\n1\n", "[{y: 1.0}]");
    assert_reads("# t  x\n 0 \t1.5\n1 2\n", "[{t: 0.0, x: 1.5}, {t: 1.0, x: 2.0}]");
    assert_reads("land,2019,2020\nAT,1,2\n", r#"[{land: "AT", "2019": 1.0, "2020": 2.0}]"#);
    assert_reads("who,from,to\nAl,2001,2002\n", r#"[{who: "Al", from: 2001.0, to: 2002.0}]"#);
    assert_reads("name,tags\na,x;y\nb,y;z\n", r#"[{name: "a", tags: "x;y"}, {name: "b", tags: "y;z"}]"#);
    assert_reads("colour,n\n#ff0,1\n#00f,2\n", r##"[{colour: "#ff0", n: 1.0}, {colour: "#00f", n: 2.0}]"##);
    assert_reads("ok,land\nTRUE,NA\nfalse,5\" disk\n", "[{ok: true, land: \"NA\"}, {ok: false, land: \"5\\\" disk\"}]");
    assert_reads("a,b\n\"x,\"\"y\"\"\r\nz\",1\n", r#"[{a: "x,\"y\"\nz", b: 1.0}]"#);
    assert_reads("Gro\u{308}ße\n1\n", "[{Größe: 1.0}]");
    assert_reads("seat\nA1\n12\nB2\n", r#"[{seat: "A1"}, {seat: "12"}, {seat: "B2"}]"#);
}

#[test]
fn a_mark_before_three_digits_is_settled_by_the_rest_of_the_table() {
    assert_reads("a,b\n1.234,1\n", "[{a: 1.234, b: 1.0}]");
    assert_reads("a;b\n1,234;1\n", "[{a: 1.234, b: 1.0}]");
    assert_reads("a;b\n1.234;2,5\n", "[{a: 1234.0, b: 2.5}]");
    assert_reads("a;b\n1.234;2.5\n", "[{a: 1.234, b: 2.5}]");
    assert_reads("a,b\n\"1,234\",2.5\n", "[{a: 1234.0, b: 2.5}]");
    assert_fails(load("t.csv", "a;b\n7;1\n1.234;1\n"), "t.csv:3: `1.234` in column `a` could be 1.234 or 1234");
    assert_fails(load("t.csv", "a,b\n\"1,234\",1\n"), "t.csv:2: `1,234` in column `a` could be");
    assert_fails(load("t.csv", "a;b\n1,5;1\n2.5;1\n"), "t.csv:3: `2.5` in column `a` has another decimal mark");
}

#[test]
fn faults_name_their_line() {
    for (content, words) in [
        ("a,b\n1,2\n3,4,5\n", "t.csv:3: this row has 3 cells, but the header on line 1 has 2"),
        ("a,b\r\n1,2,3\r\n4,5,6\r\n", "t.csv:2: this row has 3"),
        ("a,b,c\n1,2\n3,4,5\n", "t.csv:2: this row has 2"),
        ("a,b\nx,y,z\np,q,r\n", "t.csv:2: this row has 3"),
        ("a,b\n\"x\ny\",2\n\n3\n", "t.csv:5: this row has 1 cell,"),
        ("a,b\n1,2\n3,oops\n5,6\n", "t.csv:3: `oops` in column `b` is not a number"),
        ("name,b\nx,oops\ny,4\nz,6\n", "t.csv:2: `oops` in column `b`"),
        ("t,x\ns,m\n1,2\n3,4\n", "t.csv:2: `s` in column `t`"),
        ("a\n(1)\n(2)\n(3)\n(4)\n5\n", "t.csv:2: `(1)` in column `a`"),
        ("a,b\n1,\"x\n2,y\n", "t.csv:2: a quote opens here"),
        ("a,b\n1,x\n2,\"x\"y\n", "t.csv:3: the quoted cell"),
        ("a,b,a\n1,2,3\n", "t.csv:1: two columns are named `a`"),
        ("1,2\n3,4\n", "t.csv:1: the table has no header"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "t.csv:1: the table has no header"),
        ("1 2\n3 4\n", "t.csv:1: the table has no header"),
        ("a\n1\n2\0\n", "t.csv:3: there is a zero byte"),
        ("PK\x03\x04", "a workbook"),
        ("\n \n", "holds no table"),
        ("", "is empty"),
    ] {
        assert_fails(load("t.csv", content), words);
    }
    assert_fails(load("t.csv", b"a\nK\xc3\xb6ln\nK\xf6ln\n"), "t.csv:3: this line is not UTF-8");
}

#[test]
fn a_column_can_be_asked_for_as_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "zip,n\n01234,1\n99999,2\nnone,3\n").unwrap();
    let table = data::read_with_text_columns(file.path(), &["zip"]).unwrap();
    assert_eq!(table.field("zip"), Some(&vec!["01234", "99999", "none"].into()));
}

#[test]
fn a_long_table_with_line_breaks_in_cells_and_late_surprises() {
    let rows = 150_000;
    let mut content = "k;note;late;size\n".to_owned();
    for k in 0..rows {
        let (late, size) = if k + 1 == rows { ("word", "2.5") } else { ("", "1,000") };
        writeln!(content, "{k};\"{}\n1;2;3;4\n\"\"\n\";{late};{size}", k % 7).unwrap();
    }
    let table = load("t.csv", &content).unwrap();
    let numbers = |name| table.field(name).unwrap().as_slice::<f64>().unwrap();
    let texts = |name| table.field(name).unwrap().as_text().unwrap();
    assert!(numbers("k").iter().copied().eq((0..rows).map(|k| k as f64)));
    assert!(texts("note").iter().eq((0..rows).map(|k| format!("{}\n1;2;3;4\n\"\n", k % 7))));
    assert_eq!(texts("late").get(rows - 1), Some("word"));
    assert_eq!(numbers("size")[rows - 2..], [1000.0, 2.5]);
    assert_fails(load("t.csv", content + "x;;;1\n"), &format!("t.csv:{}: `x`", 4 * rows + 2));
}

#[test]
fn no_short_file_causes_a_panic() {
    let pieces = ["a", "1", ",", ";", "\"", "\n", "# ", " ", "é", "1.5"];
    for mut number in 0..5000usize {
        number = number.wrapping_mul(0x9e37_79b9);
        let content: String = (0..2 + number % 8).map(|k| pieces[number / 10usize.pow(k as u32 + 1) % 10]).collect();
        assert!(load("t.csv", &content).map_or(true, |table| table.shape().len() == 1), "{content:?}");
    }
}
