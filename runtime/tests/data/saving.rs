use std::fs;

use shimmer_runtime::data;
use shimmer_runtime::value::{Value, bf16};

use crate::{assert_fails, fixture, literal, load};

fn saved(name: &str, value: &Value) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    data::write(&folder.path().join(name), value).unwrap();
    fs::read(folder.path().join(name)).unwrap()
}

#[test]
fn npy_is_what_numpy_writes() {
    assert_eq!(saved("a.npy", &literal("[[1.5, 2, 3], [4, 5, 6]]")), fs::read(fixture("version1.npy")).unwrap());
    assert_eq!(load("a.npy", saved("a.npy", &bf16::from_f32(1.5).into())).unwrap(), 1.5f32.into());
}

#[test]
fn what_is_saved_reads_back() {
    let table = r#"[{a: 0.1, "b, c": "=1+1", ok: true}, {a: nan, "b, c": " x\"\n", ok: false}, {a: -inf, "b, c": "'-", ok: true}]"#;
    let nested = r#"{n: 3, z: [1 + 2im], inner: {names: ["é", ""], pair: (1, [true])}}"#;
    for (name, text) in [
        ("a.csv", table),
        ("a.tsv", table),
        ("a.csv", r##"[{a: ""}, {a: "# b"}, {a: "c;d"}]"##),
        ("a.json", table),
        ("a.jsonl", table),
        ("a.json", nested),
        ("a.npz", nested),
        ("a.npy", r#"[["a", "ßb"]]"#),
        ("a.npy", "true"),
        ("a.safetensors", "{on: true, h: [{w: [1.0, 2.0]}, {w: [3.0, 4.0]}], n: [[1]]}"),
    ] {
        assert_eq!(load(name, saved(name, &literal(text))).unwrap(), literal(text), "{name}");
    }
}

#[test]
fn tables_hold_no_formulas() {
    let table = literal(r#"{"@x": ["=SUM(A1)", "+1", "a-b"], y: [-1, 2, 3]}"#);
    assert_eq!(saved("a.csv", &table), b"'@x,y\n'=SUM(A1),-1\n'+1,2\na-b,3\n");
    assert_eq!(saved("a.csv", &literal("[[1, 2], [3, 4]]")), b"column1,column2\n1,2\n3,4\n");
}

#[test]
fn a_failure_leaves_the_old_file_and_no_other() {
    for (name, text, words) in [
        ("a.csv", "[{v: [1, 2]}]", "a table cannot hold `v`"),
        ("a.csv", "{a: [1, 2], b: [1]}", "columns differ in length"),
        ("a.csv", "[1im]", "a table cannot hold complex[1]"),
        ("a.npy", "{a: 1}", "holds one array, and this is {a: int}"),
        ("a.npz", "[1]", "holds named arrays"),
        ("a.npz", r#"{a: {b: 1}, "a.b": 2}"#, "two arrays would be named `a.b`"),
        ("a.safetensors", r#"{a: "x"}"#, "cannot hold `a`: text"),
        ("a.xyz", "1", "which format"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs::write(&path, "old").unwrap();
        assert_fails(data::write(&path, &literal(text)), words);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("a.json"), folder.path().join("link.json"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    data::write(&link, &1i64.into()).unwrap();
    assert_eq!(fs::read(&file).unwrap(), b"1\n");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn outputs_go_to_the_format_that_suits_them() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("new/out");
    for (text, name) in [("2.5", "y.npy"), ("\"a\"", "y.json"), ("{a: 1}", "y.npz"), ("(1, 2.0)", "y.npz")] {
        assert_eq!(data::write_output(&out, "y", &literal(text)).unwrap(), out.join(name));
        assert_eq!(data::read(&out.join(name)).unwrap(), literal(text));
    }
}
