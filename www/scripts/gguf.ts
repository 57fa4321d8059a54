// Writes llama.cpp's GGUF format, version 3, as far as the test model needs it.

const ALIGNMENT = 32;
const VALUE_TYPES = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const TENSOR_TYPES = { float32: 0, q8_0: 8 };
/** Q8_0 stores this many weights as bytes, after one 16-bit scale. */
const BLOCK_WEIGHTS = 32;

export interface Tensor {
  name: string;
  /** Outermost first. */
  shape: number[];
  weights: Float32Array;
}

const bytesOf = (array: ArrayBufferView) => Buffer.from(array.buffer);
const u32 = (number: number) => bytesOf(Uint32Array.of(number));
const u64 = (number: number) => bytesOf(BigUint64Array.of(BigInt(number)));
const text = (string: string) => Buffer.concat([u64(Buffer.byteLength(string)), Buffer.from(string)]);
const padded = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);
const list = (type: number, items: Buffer[]) =>
  Buffer.concat([u32(VALUE_TYPES.array), u32(type), u64(items.length), ...items]);

/** Metadata values, each with its type. */
export const value = {
  uint32: (number: number) => Buffer.concat([u32(VALUE_TYPES.uint32), u32(number)]),
  float32: (number: number) => Buffer.concat([u32(VALUE_TYPES.float32), bytesOf(Float32Array.of(number))]),
  bool: (flag: boolean) => Buffer.concat([u32(VALUE_TYPES.bool), Buffer.of(Number(flag))]),
  string: (string: string) => Buffer.concat([u32(VALUE_TYPES.string), text(string)]),
  strings: (strings: string[]) => list(VALUE_TYPES.string, strings.map(text)),
  int32s: (numbers: number[]) => list(VALUE_TYPES.int32, numbers.map(u32)),
};

/** The bits of a small positive number as a 16-bit float. */
function float16(number: number): number {
  const exponent = Math.max(Math.floor(Math.log2(number)), -14);
  return ((exponent + 14) << 10) + Math.round(number * 2 ** (10 - exponent));
}

function quantized(weights: Float32Array): Buffer {
  const bytes = Buffer.alloc((weights.length / BLOCK_WEIGHTS) * (2 + BLOCK_WEIGHTS));
  let position = 0;
  for (let start = 0; start < weights.length; start += BLOCK_WEIGHTS) {
    const block = weights.subarray(start, start + BLOCK_WEIGHTS);
    const scale = block.reduce((most, weight) => Math.max(most, Math.abs(weight)), Number.MIN_VALUE) / 127;
    position = bytes.writeUInt16LE(float16(scale), position);
    for (const weight of block) position = bytes.writeInt8(scale && Math.round(weight / scale), position);
  }
  return bytes;
}

/** The file, in pieces. Matrices are quantized to 8 bits, and vectors stay whole. */
export function gguf(metadata: Record<string, Buffer>, tensors: Iterable<Tensor>): Buffer[] {
  const descriptions: Buffer[] = [];
  const data: Buffer[] = [];
  let offset = 0;
  for (const { name, shape, weights } of tensors) {
    const isMatrix = shape.length === 2;
    const type = isMatrix ? TENSOR_TYPES.q8_0 : TENSOR_TYPES.float32;
    const bytes = padded(isMatrix ? quantized(weights) : bytesOf(weights));
    descriptions.push(text(name), u32(shape.length), ...shape.map(u64).reverse(), u32(type), u64(offset));
    data.push(bytes);
    offset += bytes.length;
  }
  const entries = Object.entries(metadata);
  const head = [Buffer.from("GGUF"), u32(3), u64(data.length), u64(entries.length)];
  const pairs = entries.flatMap(([key, typed]) => [text(key), typed]);
  return [padded(Buffer.concat([...head, ...pairs, ...descriptions])), ...data];
}
