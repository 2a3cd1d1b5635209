// Lists as parameters in PostgreSQL's binary form, which the server reads in a fraction of the time that text takes.
// A list of nothing but nulls is sent as one null, which `unnest` pads out beside the others.

type List<Value> = ArrayLike<Value | null>;

const TYPE_IDS = { int: 23, bigint: 20, text: 25 };
const HEAD_BYTES = 20;
const LENGTH_BYTES = 4;
const NULL_LENGTH = -1;

function encoder<Value>(
  type: keyof typeof TYPE_IDS,
  sizeOf: (value: Value) => number,
  /** Gives how many bytes it wrote. */
  write: (value: Value, at: number, view: DataView, bytes: Buffer) => number,
): (values: List<Value>) => Buffer | null {
  return (values) => {
    let [size, nulls] = [HEAD_BYTES + LENGTH_BYTES * values.length, 0];
    for (let index = 0; index < values.length; index++) {
      const value = values[index] ?? null;
      if (value === null) nulls++;
      else size += sizeOf(value);
    }
    if (nulls === values.length) return null;
    const bytes = Buffer.allocUnsafe(size);
    const view = new DataView(bytes.buffer, bytes.byteOffset, size);
    // One dimension, whether any is null, the type, the length and the first index.
    for (const [place, field] of [1, Math.sign(nulls), TYPE_IDS[type], values.length, 1].entries())
      view.setInt32(place * LENGTH_BYTES, field);
    for (let index = 0, at = HEAD_BYTES; index < values.length; index++) {
      const value = values[index] ?? null;
      const length = value === null ? NULL_LENGTH : write(value, at + LENGTH_BYTES, view, bytes);
      view.setInt32(at, length);
      at += LENGTH_BYTES + Math.max(length, 0);
    }
    return bytes;
  };
}

export const ints = encoder<number>(
  'int',
  () => 4,
  (value, at, view) => {
    view.setInt32(at, value);
    return 4;
  },
);

export const bigints = encoder<bigint | number | string>(
  'bigint',
  () => 8,
  (value, at, view) => {
    view.setBigInt64(at, typeof value === 'bigint' ? value : BigInt(value));
    return 8;
  },
);

export const texts = encoder<string>('text', Buffer.byteLength, (value, at, _view, bytes) => bytes.write(value, at));
