//! `--set`.

use serde_json::json;

use crate::shell::{Shell, npy};

#[test]
fn a_literal_replaces_a_default_and_takes_its_type() {
    let shell = Shell::with("ATTN n → 3\nATTN θ → 0.5\n⭐ y := [θ × k ∀ k ∈ 0..<n]\n");
    let y = |flags: &str| shell.run(&format!("main.shm --json {flags}")).json()["y"].clone();
    assert_eq!(y(""), json!([0.0, 0.5, 1.0]));
    assert_eq!(y("--set n=2 --set θ=4"), json!([0.0, 4.0]));
    assert_eq!(y("--set n=7 --set n=1e0 --set \\theta=4"), json!([0.0]));
    shell.run("main.shm --set n=2.5").fails(1, &["main.shm:1:", "2.5", "int"]);
    shell.run("main.shm --set n=true").fails(1, &["main.shm:1:", "bool"]);
    shell.run("main.shm --set n=[1,").fails(1, &["main.shm:1:", "cannot be read"]);
}

#[test]
fn text_needs_no_quotes() {
    let shell = Shell::with("ATTN who → \"world\"\nPRINT \"hello, \" + who\n");
    for (given, shown) in [("Ada", "Ada"), ("\"Ada\"", "Ada"), ("007", "007"), ("a=b", "a=b")] {
        assert_eq!(shell.run(&format!("main.shm --set who={given}")).ok(), format!("hello, {shown}\n"));
    }
}

#[test]
fn an_unknown_name_lists_the_inputs() {
    let shell = Shell::with("ATTN rate → 1.0\nATTN steps → 2\n⭐ y := rate × steps\n");
    shell.run("main.shm --set step=@absent.npy").fails(2, &["`step`", "`rate` and `steps`"]);
}

#[test]
fn a_file_is_converted_only_where_nothing_is_lost() {
    let doubles = [0.1f64, 2.0].map(f64::to_le_bytes).concat();
    let shell = Shell::with("ATTN x: f32[n]\n⭐ y := x[1]\n")
        .file("real.shm", "ATTN x: real[n]\n⭐ y := x[1]\n")
        .file("bytes.shm", "ATTN x: u8[n]\n⭐ y := x[1]\n")
        .file("f32.npy", npy("<f4", "(2,)", &[0.1f32, 2.0].map(f32::to_le_bytes).concat()))
        .file("f64.npy", npy("<f8", "(2,)", &doubles))
        .file("small.npy", npy("<i8", "(2,)", &[1i64, 2].map(i64::to_le_bytes).concat()))
        .file("large.npy", npy("<i8", "(2,)", &[(1i64 << 24) + 1, 2].map(i64::to_le_bytes).concat()))
        .file("decimal.json", "[0.1, 2]");
    for line in [
        "main.shm --set x=@f32.npy",
        "main.shm --set x=@small.npy",
        "main.shm --set x=@decimal.json",
        "real.shm --set x=@f32.npy",
        "real.shm --set x=@f64.npy --precision f32",
    ] {
        assert_eq!(shell.run(line).ok(), "y = 2.0\n", "{line}");
    }
    assert_eq!(shell.run("bytes.shm --set x=@small.npy").ok(), "y = 2\n");
    shell.run("main.shm --set x=@f64.npy").fails(1, &["main.shm:1:", "f32[n]", "rounded"]);
    shell.run("main.shm --set x=@large.npy").fails(1, &["main.shm:1:", "exact"]);
    shell.run("bytes.shm --set x=@large.npy").fails(1, &["bytes.shm:1:", "16777217"]);
    shell.run("main.shm --set x=@absent.npy").fails(1, &["main.shm:1:", "absent.npy"]);
}

#[test]
fn shapes_are_held_to_the_annotation() {
    let shell = Shell::with("ATTN A: real[n, 2]\n⭐ rows := n\n");
    assert_eq!(shell.run("main.shm --set A=[[1,2],[3,4],[5,6]]").ok(), "rows = 3\n");
    shell.run("main.shm --set A=[1,2]").fails(1, &["real[n, 2]", "int[2]"]);
    shell.run("main.shm --set A=[[1,2,3]]").fails(1, &["real[n, 2]", "int[1, 3]"]);
}

#[test]
fn a_table_is_bound_column_by_column() {
    let shell = Shell::with("ATTN rows: {code: text, mass: f32}[n]\n⭐ codes := rows.code\n⭐ total := ∑ rows.mass\n")
        .file("rows.csv", "mass,note,code\n1.5,a,007\n2,b,010\n")
        .file("other.csv", "weight,code\n1.5,a\n");
    assert_eq!(
        shell.run("main.shm --json --set rows=@rows.csv").json(),
        json!({"codes": ["007", "010"], "total": 3.5})
    );
    shell.run("main.shm --set rows=@other.csv").fails(1, &["`mass`", "`weight`"]);
}
