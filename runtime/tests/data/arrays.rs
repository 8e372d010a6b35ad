use std::fs;

use shimmer_runtime::data;
use shimmer_runtime::value::{Array, Value, bf16};

use crate::{assert_fails, fixture, literal, load};

fn read(name: &str) -> Value {
    data::read(&fixture(name)).unwrap()
}

fn npy(descr: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), elements].concat()
}

fn safetensors(header: &str, elements: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), elements].concat()
}

#[test]
fn npy_versions_and_layouts() {
    for name in ["version1.npy", "version2.npy", "version3.npy"] {
        assert_eq!(read(name), Array::new(&[2, 3], &[1.5, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap().into());
    }
    let counting: Vec<i16> = (0..216).collect();
    assert_eq!(read("columns_first.npy"), Array::new(&[18, 2, 3, 2], &counting).unwrap().into());
    let structured = read("structured.npy");
    assert_eq!(structured.type_name(), "{id: u8, name: text, part: {on: bool, größe: f32[2]}}[2]");
    let first = r#"{id: 1, name: "añb", part: {on: true, größe: [1.0, 2.0]}}"#;
    let second = r#"{id: 2, name: "", part: {on: false, größe: [3.0, 4.0]}}"#;
    assert_eq!(structured.to_string(), format!("[{first}, {second}]"));
    assert_eq!(load("a.npy", npy("'|b1'", "(3L,)", &[0, 1, 255])).unwrap(), vec![false, true, true].into());
    assert_eq!(load("a.npy", npy("'<f8'", "(0, 3)", &[])).unwrap().type_name(), "real[0, 3]");
}

#[test]
fn every_type_in_either_byte_order() {
    let types = read("types.npz");
    assert_eq!(types.field("little"), types.field("big"));
    let fields = types.field("big").unwrap().as_record().unwrap().fields();
    let names: Vec<_> = fields.clone().map(|(_, field)| field.type_name().replace("[3]", "")).collect();
    assert_eq!(names.join(" "), "bool i8 i16 i32 int u8 u16 u32 u64 f16 f32 real c64 complex text text");
    for (name, field) in fields {
        let expected = match &name[..1] {
            "b" => "[true, false, true]",
            "i" | "u" => "[1, 0, 2]",
            "f" => "[1.0, 0.0, 2.0]",
            "c" => "[1.0 + 0.0im, 0.0 + 0.0im, 2.0 + 0.0im]",
            _ => r#"["1", "0", "2"]"#,
        };
        assert_eq!(field.to_string(), expected);
    }
}

#[test]
fn dotted_names_nest_and_numbered_siblings_stack() {
    let model = read("model.safetensors");
    assert_eq!(model.field("h").unwrap().type_name(), "{mlp: {weight: f16[2]}}[11]");
    let weights = model.field("h").and_then(|h| h.field("mlp")?.field("weight")).unwrap();
    assert_eq!(weights.to_string(), format!("{:?}", (0..11).map(|k| [f64::from(k), 0.5]).collect::<Vec<_>>()));
    assert_eq!(model.field("mixed").unwrap().type_name(), "(i8, bool[1])");
    assert_eq!(model.field("gaps"), Some(&literal(r#"{"0": [1.0], "2": [1.0]}"#)));
    let file = safetensors(r#"{"w": {"dtype": "BF16", "shape": [], "data_offsets": [0, 2]}}"#, &[0xc0, 0x3f]);
    assert_eq!(load("w.safetensors", file).unwrap().field("w"), Some(&bf16::from_f32(1.5).into()));
}

#[test]
fn headers_that_lie_are_errors() {
    assert_fails(load("a.npy", npy("'<f8'", "(1000000000000,)", &[0; 8])), "promises 8000000000000 bytes");
    assert_fails(load("a.npy", npy("'<f8'", "(1,)", &[0; 16])), "promises 8 bytes of elements, but there are 16");
    assert_fails(load("a.npy", npy("'<f8'", "(4294967296, 4294967296, 0)", &[])), "impossibly large");
    assert_fails(load("a.npy", npy("'<f8'", "(-1,)", &[])), "malformed");
    assert_fails(load("a.npy", npy("'|O'", "(1,)", &[0; 8])), "pickled");
    assert_fails(load("a.npy", "a,b\n1,2\n"), "not an NPY file");
    let tensor = |shape, span| format!(r#"{{"dtype": "U8", "shape": {shape}, "data_offsets": {span}}}"#);
    let long = format!(r#"{{"w": {}}}"#, tensor("[9000000000000]", "[0, 9000000000000]"));
    assert_fails(load("w.safetensors", safetensors(&long, &[0])), "promises 9000000000000");
    let shared = format!(r#"{{"a": {0}, "b": {0}}}"#, tensor("[1]", "[0, 1]"));
    assert_fails(load("w.safetensors", safetensors(&shared, &[0])), "in `b`, the elements do not start");
}

#[test]
fn a_damaged_file_never_panics_and_a_short_one_is_an_error() {
    for name in ["version2.npy", "structured.npy", "model.safetensors", "types.npz"] {
        let whole = fs::read(fixture(name)).unwrap();
        for at in (0..whole.len()).step_by(1 + whole.len() / 150) {
            assert!(load(name, &whole[..at]).is_err(), "{name} cut at {at}");
            let mut damaged = whole.clone();
            damaged[at] ^= 0x09;
            drop(load(name, damaged));
        }
    }
}

#[test]
fn content_tells_the_format_where_the_name_does_not() {
    for name in ["version1.npy", "types.npz", "model.safetensors"] {
        assert_eq!(load("unnamed", fs::read(fixture(name)).unwrap()).unwrap(), read(name));
    }
    assert_eq!(load("a.txt", " [1, 2]").unwrap(), vec![1i64, 2].into());
    assert_eq!(load("a.dat", "x\n1\n").unwrap().to_string(), "[{x: 1.0}]");
    assert!(data::read(&fixture("absent.csv")).unwrap_err().is_missing);
}
