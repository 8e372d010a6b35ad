//! Transposes, once before a loop, a matrix of short rows that every turn runs along. Neighbouring lanes, each with a row
//! of its own, then read neighbouring elements.

use crate::ir::{Graph, Id, IdMap, Op, Rule};

/// With fewer turns the copy is not repaid.
const LEAST_TURNS: f64 = 8.0;
/// A row of fewer terms is read as packets, and one of more is shared by a group.
const TERMS: std::ops::RangeInclusive<f64> = 5.0..=128.0;
const LEAST_ROWS: f64 = 16_384.0;
/// A larger matrix is not held twice.
const MOST_ELEMENTS: f64 = 268_435_456.0;

pub struct TransposeAhead;

impl Rule for TransposeAhead {
    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        if !matches!(graph[id].op, Op::Loop { .. }) || graph.estimate_turns(id) < LEAST_TURNS {
            return id;
        }
        let (params, mut replacements) = (graph[id].binders().to_vec(), IdMap::default());
        let maps = graph.body_nodes(id).into_iter().map(|(map, _)| map).filter(|&map| graph[map].op == Op::Build);
        for map in maps.collect::<Vec<_>>() {
            let (row, mut reads) = (graph[map].operands[0], IdMap::default());
            let sums = graph.body_nodes(map).into_iter().filter(|&(sum, _)| matches!(graph[sum].op, Op::Reduce(_)));
            for (sum, _) in sums.collect::<Vec<_>>() {
                let term = graph[sum].operands[0];
                let (rows, terms) = (graph.estimate_count(&[row]), graph.estimate_count(&[term]));
                if rows < LEAST_ROWS || !TERMS.contains(&terms) || rows * terms > MOST_ELEMENTS {
                    continue;
                }
                for read in graph.nodes_within(sum) {
                    let (Op::Index, &[matrix, i, j]) = (graph[read].op, &graph[read].operands[..]) else { continue };
                    if (i, j) == (row, term) && !graph[matrix].depends_on_any(&[&params[..], &[row, term]].concat()) {
                        let shape = graph.shape(matrix);
                        let transposed =
                            graph.build_with(&[shape[1], shape[0]], |graph, at| graph.index(matrix, &[at[1], at[0]]));
                        reads.insert(read, graph.index(transposed, &[term, row]));
                    }
                }
            }
            replacements.extend(reads);
        }
        if replacements.is_empty() { id } else { crate::ir::rewrite(graph, &[id], &mut replacements)[0] }
    }
}
