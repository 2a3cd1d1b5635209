import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

function tidy({ jsonSchema }: { jsonSchema: JsonSchema }, io: 'input' | 'output'): void {
  delete jsonSchema.id;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.format === 'date-time') delete jsonSchema.pattern;
  // A later release may add fields to an answer.
  if (io === 'output' && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
}

/** Turns zod schemas into JSON Schema, and gathers those that have an id. */
export class Schemas {
  readonly named: Record<string, JsonSchema> = {};

  convert(schema: z.ZodType, io: 'input' | 'output'): JsonSchema {
    // Wrapped, so that a schema with an id is referred to at the root too.
    const converted = z.toJSONSchema(z.array(schema), { io, override: (context) => tidy(context, io) });
    const { items, $defs = {} } = JSON.parse(
      JSON.stringify(converted).replaceAll('"#/$defs/', '"#/components/schemas/'),
    );
    for (const [name, definition] of Object.entries<JsonSchema>($defs)) {
      if (!isDeepStrictEqual(this.named[name] ?? definition, definition)) {
        throw new Error(`The id ${name} names two schemas. A schema used for both input and output can have none.`);
      }
      this.named[name] = definition;
    }
    return items;
  }

  resolve(schema: JsonSchema): JsonSchema {
    return this.named[schema.$ref?.split('/').at(-1) ?? ''] ?? schema;
  }
}

export function jsonContent(schema: JsonSchema): { 'application/json': { schema: JsonSchema } } {
  return { 'application/json': { schema } };
}
