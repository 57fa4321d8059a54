// Fetches SmolLM2-135M-Instruct (Apache 2.0) from Hugging Face and writes it as GGUF, for `make test-model`.

import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { gguf, type Tensor, value } from "./gguf.ts";

const REPO = "HuggingFaceTB/SmolLM2-135M-Instruct";
const TOKEN_TYPES = { normal: 1, control: 3 };

/** llama.cpp's name for each of the checkpoint's modules. */
const MODULES: Record<string, string> = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  input_layernorm: "attn_norm",
  q_proj: "attn_q",
  k_proj: "attn_k",
  v_proj: "attn_v",
  o_proj: "attn_output",
  post_attention_layernorm: "ffn_norm",
  gate_proj: "ffn_gate",
  up_proj: "ffn_up",
  down_proj: "ffn_down",
};

interface Tokenizer {
  model: { vocab: Record<string, number>; merges: (string | string[])[] };
  added_tokens: { content: string }[];
}

async function download(path: string): Promise<Buffer> {
  const response = await fetch(`https://huggingface.co/${REPO}/resolve/main/${path}`);
  if (!response.ok) throw new Error(`HTTP ${response.status} for ${path} of ${REPO}`);
  return Buffer.from(await response.arrayBuffer());
}

const downloadJson = async (path: string) => JSON.parse(String(await download(path)));

/** In each attention head, the checkpoint rotates row i with row i + half, and llama.cpp rotates neighbours. */
function withPairedRows(weights: Float32Array, width: number, headRows: number): Float32Array {
  const paired = new Float32Array(weights.length);
  for (let row = 0; row * width < weights.length; row++) {
    const inHead = row % headRows;
    const source = row - inHead + Math.floor(inHead / 2) + (inHead % 2) * (headRows / 2);
    paired.set(weights.subarray(source * width, (source + 1) * width), row * width);
  }
  return paired;
}

function* tensorsOf(safetensors: Buffer, width: number, headRows: number): Generator<Tensor> {
  const dataStart = 8 + Number(safetensors.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(safetensors.toString("utf8", 8, dataStart));
  const entries = Object.entries<{ dtype: string; shape: number[]; data_offsets: [number, number] }>(header);
  for (const [name, { dtype, shape, data_offsets: range }] of entries) {
    const module = MODULES[name.split(".").at(-2) ?? ""];
    if (!module || dtype !== "BF16") throw new Error(`cannot convert ${name}, of type ${dtype}`);
    // A bfloat16 is the upper half of a float32.
    const bits = new Uint32Array((range[1] - range[0]) / 2);
    for (let index = 0; index < bits.length; index++) {
      bits[index] = safetensors.readUInt16LE(dataStart + range[0] + index * 2) << 16;
    }
    const weights = new Float32Array(bits.buffer);
    const layer = name.match(/\.layers\.(\d+)\./)?.[1];
    const isRotated = module === "attn_q" || module === "attn_k";
    yield {
      name: layer ? `blk.${layer}.${module}.weight` : `${module}.weight`,
      shape,
      weights: isRotated ? withPairedRows(weights, width, headRows) : weights,
    };
  }
}

const [path] = process.argv.slice(2);
if (!path) throw new Error("usage: test-model.ts FILE.gguf");

const config = await downloadJson("config.json");
const { chat_template: chatTemplate } = await downloadJson("tokenizer_config.json");
const { model, added_tokens: addedTokens }: Tokenizer = await downloadJson("tokenizer.json");
const tokens = Object.entries(model.vocab)
  .sort(([, a], [, b]) => a - b)
  .map(([token]) => token);
const controls = new Set(addedTokens.map(({ content }) => content));

const metadata = {
  "general.architecture": value.string("llama"),
  "llama.block_count": value.uint32(config.num_hidden_layers),
  "llama.context_length": value.uint32(config.max_position_embeddings),
  "llama.embedding_length": value.uint32(config.hidden_size),
  "llama.feed_forward_length": value.uint32(config.intermediate_size),
  "llama.attention.head_count": value.uint32(config.num_attention_heads),
  "llama.attention.head_count_kv": value.uint32(config.num_key_value_heads),
  "llama.attention.layer_norm_rms_epsilon": value.float32(config.rms_norm_eps),
  "llama.rope.freq_base": value.float32(config.rope_theta),
  "tokenizer.chat_template": value.string(chatTemplate),
  "tokenizer.ggml.model": value.string("gpt2"),
  "tokenizer.ggml.pre": value.string("smollm"),
  "tokenizer.ggml.tokens": value.strings(tokens),
  "tokenizer.ggml.token_type": value.int32s(
    tokens.map((token) => (controls.has(token) ? TOKEN_TYPES.control : TOKEN_TYPES.normal)),
  ),
  "tokenizer.ggml.merges": value.strings(model.merges.map((merge) => [merge].flat().join(" "))),
  "tokenizer.ggml.bos_token_id": value.uint32(config.bos_token_id),
  "tokenizer.ggml.eos_token_id": value.uint32(config.eos_token_id),
  "tokenizer.ggml.add_bos_token": value.bool(false),
};
const headRows = config.hidden_size / config.num_attention_heads;
const tensors = tensorsOf(await download("model.safetensors"), config.hidden_size, headRows);

await mkdir(dirname(path), { recursive: true });
await writeFile(`${path}.part`, gguf(metadata, tensors));
await rename(`${path}.part`, path);
