import { z } from 'zod';
import { type Problem, problem } from '../../common/errors.js';
import { checkedString } from '../../common/validation.js';
import { MASK } from '../secret-mask.js';
import { parseAmqpUrl, parseHostAndPort, SHORT_STRING_BYTES } from './addresses.js';

function amqpUrlProblem(text: string): Problem | null {
  if (text === MASK || parseAmqpUrl(text)) return null;
  const form =
    'amqps://user:password@host:5671/vhost, with no query. Write / ? # and % in the password as %2F %3F %23 and %25';
  return problem('invalid_amqp_url', `must be like ${form}`);
}

function shortStringProblem(text: string): Problem | null {
  if (Buffer.byteLength(text) <= SHORT_STRING_BYTES) return null;
  return problem('too_long', `must be at most ${SHORT_STRING_BYTES} bytes long`, { max: SHORT_STRING_BYTES });
}

function routingKeyProblem(text: string): Problem | null {
  if (!/[{}]/.test(text.replace(/\{(type|id)\}/g, ''))) return shortStringProblem(text);
  return problem('invalid_routing_key', 'may have no placeholder but {type} and {id}');
}

export const rabbitMqSchema = z.strictObject({
  type: z.literal('rabbitmq'),
  url: checkedString(amqpUrlProblem).max(2048).describe('`amqps://user:password@host:5671/vhost`. Shown masked.'),
  exchange: checkedString(shortStringProblem)
    .optional()
    .describe('It must exist. Without it, the routing key names a queue.'),
  routing_key: checkedString(routingKeyProblem)
    .optional()
    .describe('A template with `{type}` or `{id}`. `{type}` unless given.'),
});

export const kafkaSchema = z.strictObject({
  type: z.literal('kafka'),
  brokers: z
    .array(
      checkedString((text) =>
        parseHostAndPort(text, false)
          ? null
          : problem('invalid_broker', 'must be one host and its port, such as kafka.example.com:9092'),
      ),
    )
    .min(1)
    .max(10)
    .describe('`host:port` of those that are asked for the rest.'),
  topic: checkedString((text) =>
    /^(?!\.\.?$)[\w.-]{1,249}$/.test(text)
      ? null
      : problem('invalid_kafka_topic', 'must be 1 to 249 letters, digits, dots, dashes or underscores'),
  ).describe('It must exist.'),
  sasl: z
    .strictObject({
      // Kafka's own settings have it in capitals.
      mechanism: z.preprocess(
        (given) => (typeof given === 'string' ? given.toLowerCase() : given),
        z.enum(['plain', 'scram-sha-256', 'scram-sha-512']),
      ),
      username: z.string().min(1).max(1000),
      password: z.string().min(1).max(4096).describe('Shown masked.'),
    })
    .optional(),
  tls: z.boolean().optional().describe("A private authority or a client certificate goes in the endpoint's own `tls`."),
});

export type RabbitMqFields = z.output<typeof rabbitMqSchema>;
export type KafkaFields = z.output<typeof kafkaSchema>;
