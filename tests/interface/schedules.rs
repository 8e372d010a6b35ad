//! That a rule fires, where the results of the test programs cannot show it.

use crate::shell::Shell;

fn explained(program: &str, flags: &str) -> String {
    Shell::with(program).run(&format!("explain main.shm {flags}")).ok().to_owned()
}

fn emitted(program: &str, flags: &str) -> String {
    Shell::with(program).run(&format!("compile main.shm {flags}")).ok().to_owned()
}

#[test]
fn few_rows_share_their_loops_among_lanes_and_many_do_not() {
    let is_shared = |rows: u32| {
        let program = format!(
            "A := uniform([40, 40])\nlast(r) :=\n    v := A[r % 40]\n    ∀ k ∈ 0..<9: v := tanh(A ⊗ v)\n    ∑(v)\n\
             ⭐ y := [last(r) ∀ r ∈ 0..<{rows}]\n"
        );
        explained(&program, "--device cuda").contains("for each row and its loop")
    };
    assert!(is_shared(500) && !is_shared(1_000_000));
}

#[test]
fn a_lane_takes_a_whole_short_column() {
    let program = "x := cumsum(uniform([3, 100_001]), axis: 1)\n⭐ y := x / √(∑(x², axis: 0))\n";
    assert!(explained(program, "--device cuda").contains("a patch of 3 elements"));
}

#[test]
fn a_few_long_rows_are_interleaved_an_element_for_each_lane() {
    let stores = |formula: &str| {
        let text = emitted(
            &format!("ATTN x: f64[3, 200_000]\nATTN s: f64[200_000]\n⭐ y := {formula}\n"),
            "--gpu --emit cuda",
        );
        let (_, kernel) = text.rsplit_once("extern \"C\"").unwrap();
        kernel.matches("buffer0[").count()
    };
    assert_eq!(stores("2xᵀ"), 1);
    // Here a row's elements have work in common.
    assert!(stores("(x × sin(s))ᵀ") >= 3);
}

#[test]
fn indices_that_a_loop_reads_are_stored_as_narrow_as_they_were_made() {
    let program = "to := i16(randint(0, 9999, 9999))\nv := uniform(9999)\n∀ k ∈ 0..<99: v := cos(v[to])\n⭐ y := v\n";
    let said = explained(program, "--device cuda");
    assert!(said.contains("i16[9999]") && !said.contains("int[9999]"), "{said}");
}

#[test]
fn keys_are_sorted_alone_unless_their_positions_are_wanted() {
    let sorts = |outputs: &str| {
        let text = emitted(&format!("x := cumsum(normal(9999))\n{outputs}\n"), "--emit ir");
        [" = sort ", " = argsort "].map(|node| text.matches(node).count())
    };
    assert_eq!(sorts("⭐ y := sort(x)"), [1, 0]);
    assert_eq!(sorts("⭐ y := sort(x)\n⭐ z := argsort(x)"), [0, 1]);
}

#[test]
fn counts_take_half_the_shared_memory() {
    let program = "counts := int(zeros(6000))\n∀ k ∈ randint(0, 6000, 10^7): counts[k] += 1\n⭐ y := counts\n";
    assert!(explained(program, "--device metal --precision f32").contains("into bins of its own"));
}

#[test]
fn a_division_holds_up_no_later_load() {
    let text = emitted("x := sort(uniform([3, 9000]))\n⭐ y := sin(x[0] / x[1]) + x[2]\n", "--gpu --emit cuda");
    let (_, after_division) = text.rsplit_once("extern \"C\"").unwrap().1.split_once(" / r").unwrap();
    assert!(!after_division.contains("load<"), "{after_division}");
}

#[test]
fn a_scan_that_one_map_reads_is_not_stored() {
    let is_stored = |outputs: &str| {
        let program = format!("totals := cumsum(uniform([400, 900]), axis: 1)\n{outputs}\n");
        explained(&program, "--device cuda").contains("each element builds on the one before")
    };
    assert!(!is_stored("⭐ y := tanh(totals)"));
    assert!(is_stored("⭐ y := tanh(totals[:, ::-1])") && is_stored("⭐ y := tanh(totals)\n⭐ z := ∑(totals)"));
}

#[test]
fn a_filter_lists_positions_only_for_several_arrays() {
    let lists_positions = |outputs: &str| {
        let program = format!("x := sort(normal(9999))\n{outputs}\n");
        explained(&program, "--device cuda").contains("int[_]")
    };
    assert!(!lists_positions("⭐ y := x[x > 0]"));
    assert!(lists_positions("⭐ y := x[x > 0]\n⭐ z := sin(x)[x > 0]"));
}

#[test]
fn a_chain_of_steps_does_not_take_in_what_was_made_before_its_loop() {
    let program = "rate[i ∈ 0..<600, j ∈ 0..<600] := erf(i / 600 - j / 99)\nu := uniform([600, 600])\n\
                   ∀ k ∈ 0..<16: u += rate × (roll(u, 1, axis: 0) - u)\n⭐ y := u\n";
    let text = emitted(program, "--gpu --emit cuda --precision f32");
    assert!(text.matches(" = erf").count() + text.matches(" = error_function").count() <= 4, "{text}");
    assert!(explained(program, "--device cuda --precision f32").contains("a patch of"));
}
