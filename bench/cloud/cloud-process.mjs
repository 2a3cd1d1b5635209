// Answers as SQS, Kinesis, S3, Pub/Sub and Service Bus would, as fast as it can: it only counts the messages of each
// queue, whose name starts with "bench-". `GET /<name>` gives that count.
import { createServer } from 'node:http';

const counts = new Map();

/** Given the call's JSON, each gives how many messages it holds and its answer. */
const SERVICES = {
  Entries: ({ Entries }) => [Entries.length, { Successful: Entries.map(({ Id }) => ({ Id, MessageId: Id })) }],
  Records: ({ Records }) => [Records.length, { Records: Records.map(() => ({ SequenceNumber: '1' })) }],
  messages: ({ messages }) => [messages.length, { messageIds: messages.map(() => '1') }],
};

function answer({ method, url }, body, response) {
  if (url === '/token') return response.end('{"access_token":"token","expires_in":3600}');
  const call = method === 'POST' ? JSON.parse(body) : {};
  const [name] = /bench-\w+/.exec(call.QueueUrl ?? call.StreamName ?? url);
  if (method === 'GET') return response.end(String(counts.get(name) ?? 0));
  const [count, said] = SERVICES[Object.keys(SERVICES).find((field) => field in call)]?.(call) ?? [call.length ?? 1];
  counts.set(name, (counts.get(name) ?? 0) + count);
  if (method === 'PUT') response.setHeader('etag', '"1"');
  response.statusCode = Array.isArray(call) ? 201 : 200;
  response.end(JSON.stringify(said));
}

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk)).on('end', () => answer(request, Buffer.concat(chunks), response));
});
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on('disconnect', () => process.exit());
