import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

const webhook = new Webhook(process.env.WEBHOOK_SECRET);

createServer(async (request, response) => {
  let event;
  try {
    event = webhook.verify(await buffer(request), request.headers);
  } catch {
    return response.writeHead(401).end();
  }
  console.log('received', event.id, event.type);
  response.writeHead(204).end();
}).listen(process.env.PORT ?? 3000, '127.0.0.1', () => console.log('listening'));
