//! A BERT encoder, which is what all-MiniLM-L6-v2 and its relatives are. It reads the
//! `model.safetensors` that every sentence-transformers folder has, and runs on rten's kernels.

use anyhow::{Context, anyhow, ensure};
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

/// What we need of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub max_position_embeddings: usize,
    hidden_act: String,
    intermediate_size: usize,
    layer_norm_eps: f32,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    vocab_size: usize,
}

pub struct Bert {
    pub config: Config,
    tokens: Vec<f32>,
    positions: Vec<f32>,
    /// Of the first sentence of a pair, which a single text counts as.
    token_type: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    intermediate: Linear,
    output: Linear,
    output_norm: Norm,
}

struct Linear {
    weight: PackedBMatrix<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Bert {
    pub fn load(config: Config, safetensors: &[u8]) -> anyhow::Result<Self> {
        let Config {
            hidden_size: width, intermediate_size: inner, num_attention_heads: heads, ..
        } = config;
        ensure!(
            config.hidden_act == "gelu",
            "its activation is {:?}, and only gelu is known",
            config.hidden_act
        );
        ensure!(
            width > 0 && inner > 0 && heads > 0 && width % heads == 0,
            "the sizes in its config.json do not fit together"
        );
        let file = SafeTensors::deserialize(safetensors)
            .context("its model.safetensors cannot be read")?;
        let tensor = |name: &str, width: usize, rows: usize| {
            let found = file.tensor(name).or_else(|_| file.tensor(&format!("bert.{name}")));
            let found = found.map_err(|_| anyhow!("its model.safetensors has no {name}"))?;
            ensure!(
                found.dtype() == Dtype::F32,
                "its weights are {}, and only F32 is known",
                found.dtype()
            );
            let values = found.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
            ensure!(
                found.shape().last() == Some(&width) && values.len() / width >= rows,
                "its {name} does not fit its config.json"
            );
            Ok(values.take(width * rows).collect::<Vec<_>>())
        };
        let linear = |name: String, inputs: usize, outputs: usize| {
            let weight = tensor(&format!("{name}.weight"), inputs, outputs)?;
            let weight = GemmExecutor::<f32, f32, f32>::new().prepack_b(matrix(
                &weight,
                [inputs, outputs],
                [1, inputs],
            )?);
            anyhow::Ok(Linear {
                weight,
                bias: tensor(&format!("{name}.bias"), outputs, 1)?,
                inputs,
            })
        };
        let norm = |name: String| {
            let [scale, bias] = ["weight", "bias"]
                .map(|part| tensor(&format!("{name}.LayerNorm.{part}"), width, 1));
            anyhow::Ok(Norm { scale: scale?, bias: bias?, epsilon: config.layer_norm_eps })
        };
        let layer = |number: usize| {
            let named = |part: &str| format!("encoder.layer.{number}.{part}");
            Ok(Layer {
                query: linear(named("attention.self.query"), width, width)?,
                key: linear(named("attention.self.key"), width, width)?,
                value: linear(named("attention.self.value"), width, width)?,
                attention_output: linear(named("attention.output.dense"), width, width)?,
                attention_norm: norm(named("attention.output"))?,
                intermediate: linear(named("intermediate.dense"), width, inner)?,
                output: linear(named("output.dense"), inner, width)?,
                output_norm: norm(named("output"))?,
            })
        };
        Ok(Self {
            tokens: tensor("embeddings.word_embeddings.weight", width, config.vocab_size)?,
            positions: tensor(
                "embeddings.position_embeddings.weight",
                width,
                config.max_position_embeddings,
            )?,
            token_type: tensor("embeddings.token_type_embeddings.weight", width, 1)?,
            norm: norm("embeddings".into())?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<anyhow::Result<_>>()?,
            config,
        })
    }

    /// A row of `hidden_size` numbers for each token.
    pub fn encode(&self, ids: &[u32]) -> anyhow::Result<Vec<f32>> {
        let (width, gemm) = (self.config.hidden_size, GemmExecutor::new());
        let mut states = Vec::with_capacity(ids.len() * width);
        for (&id, position) in ids.iter().zip(self.positions.chunks(width)) {
            let token = self
                .tokens
                .chunks(width)
                .nth(id as usize)
                .context("the tokenizer is another model's")?;
            states.extend(
                token.iter().zip(position).zip(&self.token_type).map(|((a, b), c)| a + b + c),
            );
        }
        self.norm.apply(&mut states);
        for layer in &self.layers {
            let attended = self.attend(layer, &states, &gemm)?;
            layer.attention_output.add(&attended, &mut states, &gemm)?;
            layer.attention_norm.apply(&mut states);
            let mut inner = layer.intermediate.apply(&states, &gemm)?;
            Gelu {}.map_mut(&mut inner);
            layer.output.add(&inner, &mut states, &gemm)?;
            layer.output_norm.apply(&mut states);
        }
        Ok(states)
    }

    fn attend(
        &self,
        layer: &Layer,
        states: &[f32],
        gemm: &GemmExecutor,
    ) -> anyhow::Result<Vec<f32>> {
        let width = self.config.hidden_size;
        let (tokens, head_width) = (states.len() / width, width / self.config.num_attention_heads);
        let (query, key, value) = (
            layer.query.apply(states, gemm)?,
            layer.key.apply(states, gemm)?,
            layer.value.apply(states, gemm)?,
        );
        let (mut weights, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * head_width]);
        let mut attended = vec![0.0; states.len()];
        for head in (0..width).step_by(head_width) {
            let queries =
                GemmInputA::Unpacked(matrix(&query[head..], [tokens, head_width], [width, 1])?);
            let keys =
                GemmInputB::Unpacked(matrix(&key[head..], [head_width, tokens], [1, width])?);
            let scaled =
                GemmOptions { alpha: (head_width as f32).sqrt().recip(), ..Default::default() };
            gemm.gemm(&mut weights, queries, keys, scaled)?;
            weights.chunks_mut(tokens).for_each(|row| _ = Softmax::new_mut(row).dispatch());
            let shares = GemmInputA::Unpacked(matrix(&weights, [tokens, tokens], [tokens, 1])?);
            let values =
                GemmInputB::Unpacked(matrix(&value[head..], [tokens, head_width], [width, 1])?);
            gemm.gemm(&mut mixed, shares, values, GemmOptions::default())?;
            for (row, part) in attended.chunks_mut(width).zip(mixed.chunks(head_width)) {
                row[head..head + head_width].copy_from_slice(part);
            }
        }
        Ok(attended)
    }
}

impl Linear {
    fn apply(&self, input: &[f32], gemm: &GemmExecutor) -> anyhow::Result<Vec<f32>> {
        let mut output = vec![0.0; input.len() / self.inputs * self.bias.len()];
        self.add(input, &mut output, gemm).map(|()| output)
    }

    /// Adds its output to what is there, as a residual connection does.
    fn add(&self, input: &[f32], output: &mut [f32], gemm: &GemmExecutor) -> anyhow::Result<()> {
        let input = GemmInputA::Unpacked(matrix(
            input,
            [input.len() / self.inputs, self.inputs],
            [self.inputs, 1],
        )?);
        let options = GemmOptions {
            beta: 1.0,
            bias: Some(BiasVector::Row(&self.bias)),
            ..Default::default()
        };
        Ok(gemm.gemm(output, input, GemmInputB::Packed(&self.weight), options)?)
    }
}

impl Norm {
    fn apply(&self, states: &mut [f32]) {
        let width = self.scale.len();
        for row in states.chunks_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

fn matrix(
    values: &[f32],
    shape: [usize; 2],
    strides: [usize; 2],
) -> anyhow::Result<Matrix<'_, f32>> {
    Ok(Matrix::from_slice_with_strides(shape, values, strides)?)
}
