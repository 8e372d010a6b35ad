use std::collections::BTreeMap;
use std::f64::consts::PI;

use serde_json::{Map, json};

use super::{dot, example, near, number, numbers, rows, times};

/// What one query draws from the keys and values, with the heads side by side.
fn attend(query: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>], heads: usize) -> Vec<f64> {
    let depth = query.len() / heads;
    let element = |at: usize| {
        let head = at / depth * depth..(at / depth + 1) * depth;
        let weight = |key: &Vec<f64>| (dot(&query[head.clone()], &key[head.clone()]) / (depth as f64).sqrt()).exp();
        let total: f64 = keys.iter().map(weight).sum();
        keys.iter().zip(values).map(|(key, value)| weight(key) * value[at] / total).sum()
    };
    (0..query.len()).map(element).collect()
}

#[test]
fn attention_and_similarity_match_plain_loops() {
    example("attention", "agents=40 width=32 heads=2", &["X", "W", "similarity"]).holds(|out| {
        let [x, w] = [0, 1].map(|probe| rows(&out["probes"][probe]));
        let [queries, keys, values] = [0, 1, 2].map(|k| x.iter().map(|x| times(x, &w[k])).collect::<Vec<_>>());
        let y: Vec<Vec<f64>> = queries.iter().map(|query| times(&attend(query, &keys, &values, 2), &w[3])).collect();
        let cosines = y.iter().flat_map(|a| y.iter().map(move |b| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()));
        near(&out["probes"][2], &cosines.collect::<Vec<_>>(), 1e-4);
    });
}

#[test]
fn lone_neurons_fire_at_their_own_rates() {
    example("spiking", "neurons=50 synapses=2 steps=2000 strongest=0", &["drive"]).holds(|out| {
        let steps_apart = |drive: f64| (40.0 * (drive / (drive - 1.0)).ln()).ceil();
        let rate = numbers(&out["probes"]).into_iter().map(|drive| 2000.0 / steps_apart(drive) / 50.0).sum();
        near(&out["rate"], &[rate], 0.4);
    });
}

/// The traces stand for a sum over all pairs of spikes.
#[test]
fn synapses_learn_by_the_timing_of_spikes() {
    let source = super::source("spiking.shm").replace("    spikes :=", "    raster := 1 × fired\n    spikes :=");
    let probed = source + "⭐ probes := (source, raster, w)";
    example("spiking", "neurons=12 synapses=3 steps=300", &[]).file("main.shm", probed).holds(|out| {
        let [sources, raster] = [0, 1].map(|probe| rows(&out["probes"][probe]));
        let spikes = |neuron: usize| {
            (0..300).filter(|&step| raster[step][neuron] == 1.0).map(|step| step as f64).collect::<Vec<_>>()
        };
        let change =
            |lag: f64| 0.02 * (-lag.abs() / 40.0).exp() * (0.02 * f64::from(lag > 0.0) - 0.021 * f64::from(lag < 0.0));
        let weight = |neuron: usize, source: f64| {
            let after = |own: f64| spikes(source as usize).into_iter().map(move |other| change(own - other));
            0.01 + spikes(neuron).into_iter().flat_map(after).sum::<f64>()
        };
        let wanted: Vec<f64> = (0..36).map(|k| weight(k / 3, sources[k / 3][k % 3])).collect();
        assert!(wanted.iter().any(|weight| (weight - 0.01).abs() > 1e-4));
        near(&out["probes"][2], &wanted, 1e-7);
    });
}

#[test]
fn a_reservoir_follows_lorenz_for_some_lyapunov_times() {
    example("reservoir", "neurons=150 taps=150 watched=1200 forecast=300", &["20series[50]"]).holds(|out| {
        // From SciPy's DOP853.
        near(&out["probes"], &[-10.91756, -6.48053, 34.56129], 1e-3);
        assert!(number(&out["good_for"]) > 3.0);
    });
}

/// Two layers of two heads, under the names of the published file.
struct Tiny(BTreeMap<String, (Vec<usize>, Vec<f64>)>);

impl Tiny {
    fn new() -> Self {
        let mut shapes = vec![("wte.weight".to_owned(), vec![50, 16]), ("wpe.weight".to_owned(), vec![20, 16])];
        let mut add = |name: String, weight: &[usize]| {
            shapes.push((format!("{name}.weight"), weight.to_vec()));
            shapes.push((format!("{name}.bias"), weight[weight.len() - 1..].to_vec()));
        };
        add("ln_f".to_owned(), &[16]);
        let (attention, network) = (
            [("attn.c_attn", [16, 48]), ("attn.c_proj", [16, 16])],
            [("mlp.c_fc", [16, 64]), ("mlp.c_proj", [64, 16])],
        );
        for layer in 0..2 {
            ["ln_1", "ln_2"].iter().for_each(|part| add(format!("h.{layer}.{part}"), &[16]));
            attention.iter().chain(&network).for_each(|(part, shape)| add(format!("h.{layer}.{part}"), shape));
        }
        let mut draws = (1..).map(|k: u32| f64::from((f64::from(k).powi(2).sin() * 0.7) as f32));
        let tensor = |(name, shape): (String, Vec<usize>)| {
            let elements = draws.by_ref().take(shape.iter().product()).collect();
            (name, (shape, elements))
        };
        Tiny(shapes.into_iter().map(tensor).collect())
    }

    fn safetensors(&self) -> Vec<u8> {
        let (mut header, mut data) = (Map::new(), Vec::new());
        for (name, (shape, elements)) in &self.0 {
            let start = data.len();
            data.extend(elements.iter().flat_map(|&element| (element as f32).to_le_bytes()));
            header.insert(name.clone(), json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}));
        }
        let header = serde_json::to_vec(&header).unwrap();
        [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat()
    }

    fn get(&self, part: &str, name: &str) -> &[f64] {
        &self.0[&format!("{part}.{name}")].1
    }

    fn linear(&self, part: &str, x: &[f64]) -> Vec<f64> {
        plus(&times(x, self.get(part, "weight")), self.get(part, "bias"))
    }

    fn normed(&self, part: &str, x: &[f64]) -> Vec<f64> {
        let centred = plus(x, &[-x.iter().sum::<f64>() / 16.0; 16]);
        let spread = (dot(&centred, &centred) / 16.0 + 1e-5).sqrt();
        (0..16).map(|k| centred[k] / spread * self.get(part, "weight")[k] + self.get(part, "bias")[k]).collect()
    }

    /// With no cache.
    fn logits(&self, tokens: &[usize]) -> Vec<f64> {
        let embedded = |part, row: usize| &self.get(part, "weight")[16 * row..][..16];
        let gelu = |x: f64| x / 2.0 * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh());
        let mut xs: Vec<_> =
            tokens.iter().enumerate().map(|(at, &token)| plus(embedded("wte", token), embedded("wpe", at))).collect();
        for layer in 0..2 {
            let name = |part: &str| format!("h.{layer}.{part}");
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for x in &mut xs {
                let all = self.linear(&name("attn.c_attn"), &self.normed(&name("ln_1"), x));
                keys.push(all[16..32].to_vec());
                values.push(all[32..].to_vec());
                *x = plus(x, &self.linear(&name("attn.c_proj"), &attend(&all[..16], &keys, &values, 2)));
                let hidden = self.linear(&name("mlp.c_fc"), &self.normed(&name("ln_2"), x));
                *x = plus(x, &self.linear(&name("mlp.c_proj"), &hidden.into_iter().map(gelu).collect::<Vec<_>>()));
            }
        }
        let last = self.normed("ln_f", &xs[xs.len() - 1]);
        (0..50).map(|token| dot(embedded("wte", token), &last)).collect()
    }
}

fn plus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

#[test]
fn gpt2_with_a_cache_matches_plain_loops_without_one() {
    let model = Tiny::new();
    for (temperature, among) in [(0, 1), (5, 4)] {
        let settings = format!("prompt=[3,41,7,7,20] wanted=10 top=4 temperature={temperature}");
        let example = example("gpt2/gpt2", &settings, &["next"]).file("model/config.json", r#"{"n_head": 2}"#);
        example.file("model/model.safetensors", model.safetensors()).holds(|out| {
            let (mut tokens, mut ranks) = (vec![3, 41, 7, 7, 20], Vec::new());
            near(&out["logits"], &model.logits(&tokens), 1e-4);
            for token in numbers(&out["tokens"]).into_iter().map(|token| token as usize) {
                let logits = model.logits(&tokens);
                ranks.push(logits.iter().filter(|&&other| other > logits[token]).count());
                tokens.push(token);
            }
            assert_eq!(ranks.len(), 10);
            assert!(
                ranks.iter().all(|&rank| rank < among) && (among == 1 || ranks.iter().any(|&rank| rank > 0)),
                "{ranks:?}"
            );
            near(&out["probes"], &model.logits(&tokens), 1e-4);
        });
    }
}
