//! Plans written by hand, on the host and on a simulated accelerator.

mod rig;

use self::rig::*;
use super::*;
use crate::device::{Product, Strides};
use crate::layout::{Action, Piece, Template};
use crate::plan::{Figure, Function, Size, Slot, Step, Tensor};
use crate::scalar::Scalar;

fn failed_with(outcome: Result<Vec<Value>, RunError>) -> u32 {
    match *outcome.unwrap_err().cause {
        Cause::Failed(failure) => failure.fault,
        other => panic!("{other:?}"),
    }
}

fn print_of(layout: Layout) -> Action {
    Action::Print(Template(vec![Piece::Text("got ".into()), Piece::Value(layout, None)]))
}

#[test]
fn a_loop_carries_its_state() {
    for add in [HOST_ADD, DEVICE_ADD] {
        let body = vec![allocate(2), launch(add, &[0, 2], &[1]), share(&[(0, 2)]), Step::Free(Slot(2))];
        let mut rig = Rig::new(vec![input(0, 0), repeat(1, 100, body)], vec![int(0)]);
        assert_eq!(rig.run(&[7i64.into()]).unwrap(), [Value::from(7i64 + 99 * 100 / 2)]);
        // The input, the state, the counter and the next state.
        assert_eq!(rig.statistics, Statistics { launches: 100, peak_bytes: 4 * 8 });
    }
}

#[test]
fn a_loop_leaves_between_its_head_and_its_body() {
    let head = vec![allocate(2), launch(HOST_ADD, &[0, 2], &[1])];
    let body = vec![share(&[(3, 1)])];
    let steps = Step::Loop { counter: Slot(1), limit: Size::Fixed(u64::MAX), head, condition: Some(Slot(2)), body };
    let mut rig = Rig::new(vec![input(0, 0), steps], vec![int(1), int(3)]);
    assert_eq!(rig.run(&[(-5i64).into()]).unwrap(), [Value::from(5i64), Value::from(4i64)]);
}

#[test]
fn sharing_is_simultaneous_and_copies_nothing() {
    let mut rig = Rig::new(vec![input(0, 0), input(1, 1), share(&[(0, 1), (1, 0)])], vec![ints(0, 2), ints(1, 2)]);
    let inputs = [Value::from(vec![1i64, 2]), Value::from(vec![3i64, 4])];
    let outputs = rig.run(&inputs).unwrap();
    assert_eq!(outputs, [inputs[1].clone(), inputs[0].clone()]);
    assert_eq!(outputs[0].as_slice::<i64>().unwrap().as_ptr(), inputs[1].as_slice().unwrap().as_ptr());
}

#[test]
fn an_update_leaves_other_holders_alone() {
    for store in [HOST_STORE, DEVICE_STORE] {
        let update = |slot, at| [own(ints(slot, 3)), launch(store, &[slot], &[at, 1])];
        let mut steps = vec![input(0, 0), input(1, 1), input(2, 2), share(&[(3, 0)])];
        steps.extend(update(3, 1));
        steps.push(share(&[(4, 3)]));
        steps.extend(update(4, 2));
        let mut rig = Rig::new(steps, vec![ints(0, 3), ints(3, 3), ints(4, 3)]);
        let outputs = rig.run_times(3, &[vec![7i64, 8, 9].into(), 1i64.into(), 2i64.into()]).unwrap();
        assert_eq!(outputs, [vec![7i64, 8, 9], vec![7, 1, 9], vec![7, 1, 1]].map(Value::from));
        assert_eq!(rig.count("upload"), usize::from(store == DEVICE_STORE));
    }
}

#[test]
fn growing_one_at_a_time_copies_seldom() {
    for store in [HOST_STORE, DEVICE_STORE] {
        let grown = Tensor { shape: vec![Size::Late(Slot(3))], ..int(0) };
        let body = vec![allocate(3), launch(HOST_ADD, &[1, 3], &[2]), own(grown), launch(store, &[0], &[2, 2])];
        let mut rig = Rig::new(vec![input(0, 0), input(1, 1), repeat(2, 1000, body)], vec![ints(0, 1000)]);
        let outputs = rig.run(&[Vec::<i64>::new().into(), 1i64.into()]).unwrap();
        assert_eq!(outputs, [Value::from((0..1000).collect::<Vec<i64>>())]);
        assert!(rig.count("copy") <= 10);
    }
}

#[test]
fn an_empty_buffer_reads_as_zero_in_used_memory() {
    for add in [HOST_ADD, DEVICE_ADD] {
        let dirty = [allocate(1), launch(add, &[0, 1], &[0]), Step::Free(Slot(1))];
        let read = [Step::Allocate { tensor: ints(1, 0), origin: 0 }, allocate(2), launch(add, &[1, 2], &[0])];
        let mut rig = Rig::new([&[input(0, 0)], &dirty[..], &read].concat(), vec![int(2)]);
        assert_eq!(rig.run(&[5i64.into()]).unwrap(), [Value::from(5i64)]);
    }
}

#[test]
fn no_groups_launch_nothing() {
    let never = Step::Launch { kernel: DEVICE_FAIL, groups: Size::Late(Slot(0)), buffers: vec![], scalars: vec![] };
    let mut rig = Rig::new(vec![input(0, 0), never], vec![]);
    rig.run(&[0i64.into()]).unwrap();
    assert_eq!((rig.statistics.launches, rig.log()), (0, vec!["load"]));
}

#[test]
fn inputs_go_up_once_and_outputs_come_down_when_fetched() {
    let mut rig = Rig::new(vec![input(0, 0), allocate(1), launch(DEVICE_ADD, &[0, 1], &[0])], vec![int(1)]);
    assert_eq!(rig.run_times(2, &[4i64.into()]).unwrap(), [Value::from(8i64)]);
    assert_eq!(rig.log(), ["load", "upload", "launch", "finish", "launch", "finish", "download"]);
}

#[test]
fn long_chains_get_streams_of_their_own_and_wait_only_for_what_they_need() {
    let add = |from, to| [allocate(to), launch(DEVICE_ADD, &[from, to], &[0])];
    let chain = |state: u32, next: u32| {
        let turn = [&add(state, next)[..], &[share(&[(state, next)]), Step::Free(Slot(next))]].concat();
        [share(&[(state, 1)]), repeat(7, 20, turn)]
    };
    let both = launch(DEVICE_ADD, &[2, 3], &[0]);
    let start = [&[input(0, 0)], &add(0, 1)[..], &chain(2, 4)].concat();

    let mut rig = Rig::new([&start[..], &chain(3, 5), &[both]].concat(), vec![int(3)]);
    assert_eq!(rig.run(&[1i64.into()]).unwrap(), [Value::from(23i64)]);
    let mut log = rig.log();
    log.dedup();
    let expected =
        "load, to 1, upload, to 1, launch, to 1, launch, to 2, after 1, launch, to 1, after 2, launch, to 0, finish";
    assert_eq!(log.join(", "), format!("{expected}, download"));

    let mut rig = Rig::new(start, vec![int(2)]);
    rig.run(&[1i64.into()]).unwrap();
    assert!(!rig.log().iter().any(|call| call.starts_with("to ")), "one chain needs one stream");
}

#[test]
fn the_earlier_failure_wins() {
    let fail = |kernel| launch(kernel, &[], &[]);
    assert_eq!(failed_with(Rig::new(vec![fail(DEVICE_FAIL), fail(HOST_FAIL)], vec![]).run(&[])), DEVICE_FAULT);
    assert_eq!(failed_with(Rig::new(vec![fail(HOST_FAIL), fail(DEVICE_FAIL)], vec![]).run(&[])), HOST_FAULT);
}

#[test]
fn a_failure_ends_an_endless_loop() {
    let mut rig = Rig::new(vec![repeat(0, u64::MAX, vec![launch(DEVICE_FAIL, &[], &[])])], vec![]);
    assert_eq!(failed_with(rig.run(&[])), DEVICE_FAULT);
}

#[test]
fn nothing_is_printed_after_a_failure() {
    let print = Step::Act { action: 0, leaves: vec![int(0)], origin: 0 };
    let mut rig = Rig::new(vec![input(0, 0), print.clone(), launch(DEVICE_FAIL, &[], &[]), print], vec![]);
    rig.plan.actions = vec![print_of(Layout::Leaf)];
    assert_eq!(failed_with(rig.run(&[3i64.into()])), DEVICE_FAULT);
    assert_eq!(rig.sink.lines, ["got 3"]);
}

#[test]
fn a_saved_value_is_not_written_afterwards() {
    let store = |value| [own(ints(0, 2)), launch(HOST_STORE, &[0], &[1, value])];
    let save = Step::Act { action: 0, leaves: vec![tensor(3, Scalar::Text, &[]), ints(0, 2)], origin: 0 };
    let inputs = (0..4).map(|k| input(k, k as usize));
    let mut rig = Rig::new(inputs.chain(store(1)).chain([save]).chain(store(2)).collect(), vec![ints(0, 2)]);
    rig.plan.actions = vec![Action::Save(Layout::Leaf)];
    let outputs = rig.run(&[vec![5i64, 6].into(), 1i64.into(), 9i64.into(), "x.npy".into()]).unwrap();
    assert_eq!(rig.sink.saved, [("x.npy".to_owned(), Value::from(vec![5i64, 1]))]);
    assert_eq!(outputs, [Value::from(vec![5i64, 9])]);
}

/// `triangle(n) := IF n ≠ 0 → triangle(n - 1) + n ELSE n`, with -1 in slot 0.
fn triangle() -> Rig {
    let call = |argument, result| Step::Call {
        function: 0,
        arguments: vec![Slot(argument)],
        results: vec![Slot(result)],
        origin: 7,
    };
    let then =
        vec![allocate(4), launch(HOST_ADD, &[3, 4], &[0]), call(4, 5), allocate(6), launch(HOST_ADD, &[5, 6], &[3])];
    let body = vec![Step::If { condition: Slot(3), then, otherwise: vec![share(&[(6, 3)])] }];
    let mut rig = Rig::new(vec![input(0, 0), input(1, 1), call(1, 2)], vec![int(2)]);
    rig.plan.functions = vec![Function { frame: 3..7, params: vec![Slot(3)], body, results: vec![Slot(6)] }];
    rig
}

#[test]
fn recursion_goes_to_its_stated_depth() {
    let n = MAX_CALL_DEPTH as i64 - 1;
    let mut rig = triangle();
    let error = rig.run(&[(-1i64).into(), (n + 1).into()]).unwrap_err();
    assert!(matches!((*error.cause, error.origin), (Cause::TooDeep, Some(7))));
    assert_eq!(rig.run_times(2, &[(-1i64).into(), n.into()]).unwrap(), [Value::from(n * (n + 1) / 2)]);
}

#[test]
fn too_much_memory_is_an_error_with_its_place() {
    let attempt = |shape: &[u64], limit| {
        let array = Step::Allocate { tensor: tensor(1, Scalar::I64, shape), origin: 9 };
        let mut rig = Rig::new(vec![input(0, 0), array, launch(HOST_STORE, &[1], &[0, 0])], vec![]);
        rig.memory_limit = limit;
        rig.run(&[0i64.into()]).map(drop).map_err(|error| (*error.cause, error.origin))
    };
    assert!(matches!(attempt(&[1 << 40, 1 << 40], None), Err((Cause::TooLarge { .. }, Some(9)))));
    assert!(matches!(attempt(&[1 << 57], None), Err((Cause::OutOfMemory { bytes }, Some(9))) if bytes == 1 << 60));
    assert!(matches!(attempt(&[10], Some(87)), Err((Cause::OverLimit { bytes: 80, held: 8, limit: 87 }, Some(9)))));
    assert!(attempt(&[10], Some(88)).is_ok());
    assert!(attempt(&[1 << 40, 1 << 40, 0], None).is_ok());
}

fn sorted(keys: Value, element: Scalar) -> Vec<i64> {
    let shape: Vec<u64> = keys.shape().iter().map(|&size| size as u64).collect();
    let out = tensor(1, Scalar::I64, &shape);
    let sort = Step::Sort { keys: tensor(0, element, &shape), gives_keys: false, out: Slot(1), origin: 0 };
    let mut rig = Rig::new(vec![input(0, 0), Step::Allocate { tensor: out.clone(), origin: 0 }, sort], vec![out]);
    rig.workspace = Workspace::default();
    rig.run(&[keys]).unwrap()[0].as_slice().unwrap().to_vec()
}

#[test]
fn sorts_are_stable_with_nan_last() {
    let floats = vec![-f32::NAN, 0.0, f32::INFINITY, -0.0, -2.0, f32::NAN, -1.0, 0.0];
    assert_eq!(sorted(floats.into(), Scalar::F32), [4, 6, 1, 3, 7, 2, 0, 5]);
    assert_eq!(sorted(Array::new(&[2, 3], &[1i8, -128, 1, 3, 2, -1]).unwrap().into(), Scalar::I8), [1, 0, 2, 2, 1, 0]);
    assert_eq!(sorted(vec![u64::MAX, 0, 1 << 63].into(), Scalar::U64), [1, 2, 0]);
    assert_eq!(sorted(vec!["é", "b", "", "Z", "b"].into(), Scalar::Text), [2, 3, 1, 4, 0]);
    assert_eq!(sorted(Vec::<f64>::new().into(), Scalar::F64), [0; 0]);

    let many: Vec<i64> = (0..100_000).map(|k| k * 7919 % 1000 - 500).collect();
    let mut expected: Vec<i64> = (0..100_000).collect();
    expected.sort_by_key(|&k| many[k as usize]);
    assert_eq!(sorted(many.into(), Scalar::I64), expected);
}

#[test]
fn a_product_runs_on_the_accelerator_if_there_is_one() {
    let strides = Strides { offset: 0, batch: 0, row: 2, column: 1 };
    let product = Product {
        element: Scalar::F64,
        result: Scalar::F64,
        batch: 1,
        rows: 2,
        columns: 2,
        depth: 2,
        left: strides,
        right: strides,
    };
    let out = tensor(1, Scalar::F64, &[4]);
    let product = product.map(|figure| Figure::Fixed(figure as i64));
    let multiply = Step::Multiply { product, left: Slot(0), right: Slot(0), out: Slot(1), origin: 0 };
    let mut rig = Rig::new(vec![input(0, 0), Step::Allocate { tensor: out.clone(), origin: 0 }, multiply], vec![out]);
    for _ in 0..2 {
        assert_eq!(rig.run(&[vec![1.0, 2.0, 3.0, 4.0].into()]).unwrap(), [Value::from(vec![7.0, 10.0, 15.0, 22.0])]);
        assert_eq!((rig.statistics.launches, rig.count("multiply")), (1, 1));
        rig.workspace = Workspace::default();
    }
}

#[test]
fn trying_out_multiplies_once_and_only_if_the_plan_has_one() {
    let strides = Strides { offset: 0, batch: 0, row: 1, column: 1 };
    let product = Product {
        element: Scalar::F64,
        result: Scalar::F64,
        batch: 1,
        rows: 1,
        columns: 1,
        depth: 1,
        left: strides,
        right: strides,
    };
    let product = product.map(|figure| Figure::Fixed(figure as i64));
    let multiply = Step::Multiply { product, left: Slot(0), right: Slot(0), out: Slot(1), origin: 0 };
    let mut rig = Rig::new(vec![], vec![]);
    for products in [0, 1, 1] {
        rig.workspace.try_out(&rig.plan, &[]).unwrap();
        assert_eq!(rig.count("multiply"), products);
        rig.plan.steps = vec![repeat(2, 3, vec![multiply.clone()])];
    }
}

#[test]
fn leaves_become_records_and_text() {
    let fields = vec![("name".to_owned(), Layout::Leaf), ("z".to_owned(), Layout::Complex)];
    let rows = Layout::Rows { rank: 1, item: Box::new(Layout::Record(fields)) };
    let format = Step::Format { to: Slot(3), template: 0, leaves: vec![tensor(2, Scalar::F64, &[])], origin: 0 };
    let leaves = vec![tensor(0, Scalar::Text, &[2]), tensor(1, Scalar::F32, &[2, 2]), tensor(3, Scalar::Text, &[])];
    let mut rig = Rig::new(vec![input(0, 0), input(1, 1), input(2, 2), format], leaves);
    rig.plan.texts = vec![String::new(), "b".to_owned()];
    rig.plan.templates = vec![Template(vec![Piece::Value(Layout::Leaf, Some(".2f".into()))])];
    rig.layouts = vec![Layout::Tuple(vec![rows, Layout::Leaf])];

    let names = Value::from(vec!["a", "b"]);
    let z = Value::from(vec![crate::value::Complex::new(1f32, 2.0), crate::value::Complex::new(3.0, 4.0)]);
    let table = crate::value::Record::new(&[2], [("name", names.clone()), ("z", z.clone())]).unwrap();
    assert_eq!(rig.run_times(2, &[names, z, 0.126.into()]).unwrap(), [Value::tuple([table.into(), "0.13".into()])]);
}

#[test]
fn kept_arrays_stay_on_the_accelerator_from_run_to_run() {
    let steps = vec![input(0, 0), input(1, 1), allocate(2), launch(DEVICE_ADD, &[0, 2], &[1])];
    let mut rig = Rig::new(steps, vec![ints(2, 1), ints(2, 1)]);
    let step = Leaf::Numbers(10i64.into());
    let (mut outputs, inputs) = rig.run_and_keep(&[Leaf::Numbers(vec![7i64].into()), step.clone()]);
    for _ in 0..3 {
        outputs = rig.run_and_keep(&[outputs[1].clone(), step.clone()]).0;
        rig.workspace.release_unkept();
    }
    rig.run_and_keep(&inputs);
    assert_eq!((rig.count("upload"), rig.count("download")), (1, 0));

    let Ok(Leaf::Numbers(array)) = rig.workspace.fetch(&outputs[0]) else { panic!() };
    assert_eq!(array.as_slice(), Some(&[47i64][..]));
    assert!(Workspace::default().fetch(&outputs[0]).is_err());
    // The simulator checks that each block is released once.
    drop((outputs, inputs));
    rig.workspace.release_unkept();
}
