struct Subgroup {
    @builtin(subgroup_size) size: u32,
    @builtin(num_subgroups) count: u32,
    @builtin(subgroup_id) number: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

struct Place {
    size: u32,
    count: u32,
    number: u32,
    lane: u32,
}

var<private> subgroup: Place;

// The total of each subgroup, of which none has under 4 lanes.
var<workgroup> board: array<vec2<u32>, (LANES + 3u) / 4u>;

// Combines within each subgroup by shuffles, and then likewise the subgroups' totals.
fn $NAME(own: $T) -> $T {
    var total = own;
    for (var stage = 0u; ; stage++) {
        for (var step = 1u; step < min(subgroup.size, LANES); step *= 2u) {
            let pair = subgroupShuffleXor($PAIR, step);
            let other = $VALUE;
            total = $BOTH;
        }
        if stage > 0u || subgroup.count == 1u { break; }
        if subgroup.lane == 0u { board[subgroup.number] = $PAIR; }
        workgroupBarrier();
        total = $IDENTITY;
        for (var first = 0u; first < subgroup.count; first += subgroup.size) {
            if first + subgroup.lane < subgroup.count {
                let pair = board[first + subgroup.lane];
                let other = $VALUE;
                total = $BOTH;
            }
        }
        workgroupBarrier();
    }
    return total;
}

// How many of `lane`, `lane + LANES`, … are under `count`.
fn turns_of_lane_$T(lane: u32, count: $T) -> $T {
    return select($T(), $T($U(count - $T($U(lane)) - $T(1)) / $U(LANES)) + $T(1), count > $T($U(lane)));
}

fn fail(fault: u32, a: vec2<u32>, b: vec2<u32>, c: vec2<u32>) {
    if atomicExchange(&record.failed, 1u) == 0u {
        record.fault = fault;
        record.values = array(a, b, c);
    }
}
