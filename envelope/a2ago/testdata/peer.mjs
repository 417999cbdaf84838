// A Lake agent built on @a2a-js/sdk, from the folder LAKE_NODE_MODULES. Like the
// Lake's reference, it has a UUID for its kid and sends no aud.
//
//   node peer.mjs call CARD_URL < PAYLOAD   prints the verified reply's payload
//   node peer.mjs serve                     prints its URL, and serves until stdin ends
import { Buffer } from 'node:buffer';
import { createPublicKey, generateKeyPairSync, randomUUID, sign, verify } from 'node:crypto';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import process from 'node:process';
import { json } from 'node:stream/consumers';

/** @typedef {Record<string, any>} Body */
/** @typedef {import('@a2a-js/sdk').AgentCard} AgentCard */
/** @typedef {import('@a2a-js/sdk').Message} Message */

const require = createRequire(resolve(process.env.LAKE_NODE_MODULES ?? '', '..', 'peer.cjs'));
/** @type {typeof import('@a2a-js/sdk')} */
const sdk = require('@a2a-js/sdk');

const extension = 'https://lake.doneinfifty.com/ext/lake/v0';
const webId = 'https://js.example/#agent';
const kid = randomUUID();
const { publicKey, privateKey } = generateKeyPairSync('ed25519');

/**
 * @param {any} value
 * @returns {string} its canonical form (RFC 8785)
 */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const members = Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`);
  return `{${members.join(',')}}`;
}

/**
 * @param {Body} value
 * @returns {string}
 */
function encode(value) {
  return Buffer.from(canonical(value)).toString('base64url');
}

/**
 * @param {string} endpoint
 * @returns {Promise<AgentCard>} our card, signed by the SDK
 */
function ownCard(endpoint) {
  const publicJwk = { ...publicKey.export({ format: 'jwk' }), kid, alg: 'EdDSA' };
  const params = { role: 'agent', webId, ownerDomain: 'js.example', publicJwk, tags: [], lakeVersion: '0.1.0' };
  return sdk.generateAgentCardSignature(privateKey, { alg: 'EdDSA', kid, typ: 'JOSE' })(sdk.AgentCard.fromJSON({
    name: 'JavaScript peer',
    description: 'Speaks the Lake through the official SDK',
    version: '0.1.0',
    supportedInterfaces: [{ url: endpoint, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
    capabilities: { streaming: false, extensions: [{ uri: extension, required: true, params }] },
    defaultInputModes: ['application/json'],
    defaultOutputModes: ['application/json'],
  }));
}

/**
 * @param {AgentCard} card
 * @returns {Promise<import('node:crypto').KeyObject>} its key, once the SDK has verified it
 */
async function keyOf(card) {
  const jwk = card.capabilities?.extensions.find((e) => e.uri === extension)?.params?.publicJwk;
  const key = createPublicKey({ key: jwk, format: 'jwk' });
  await sdk.verifyAgentCardSignature(() => Promise.resolve(key))(card);
  return key;
}

/**
 * @param {AgentCard} card
 * @param {string} role
 * @param {Body} body
 * @returns {Message}
 */
function seal(card, role, body) {
  const iat = Math.floor(Date.now() / 1000);
  const payload = { ...body, nonce: randomUUID(), iat, exp: iat + 300, iss: webId };
  const header = encode({ alg: 'EdDSA', kid, typ: 'lake+jws' });
  const signature = sign(null, Buffer.from(`${header}.${encode(payload)}`), privateKey).toString('base64url');
  const data = { lake: '0.1', card: sdk.AgentCard.toJSON(card), envelope: { payload, jws: { protected: header, signature } } };
  return sdk.Message.fromJSON({ messageId: randomUUID(), role, parts: [{ data }], extensions: [extension] });
}

/**
 * @param {Message} message
 * @param {import('node:crypto').KeyObject} [key] by default that of the card in the message
 * @returns {Promise<Body>} its payload, verified
 */
async function open(message, key) {
  const { card, envelope: { payload, jws } } = /** @type {Body} */ (sdk.Message.toJSON(message)).parts[0].data;
  const input = Buffer.from(`${jws.protected}.${encode(payload)}`);
  if (!verify(null, input, key ?? await keyOf(card), Buffer.from(jws.signature, 'base64url'))) {
    throw new Error('the envelope does not verify');
  }
  return payload;
}

/**
 * @param {string} cardUrl
 * @returns {Promise<void>}
 */
async function call(cardUrl) {
  /** @type {typeof import('@a2a-js/sdk/client')} */
  const { ClientFactory, DefaultAgentCardResolver, ServiceParameters, withA2AExtensions } = require('@a2a-js/sdk/client');
  const theirs = await new DefaultAgentCardResolver().resolve(cardUrl, '');
  const key = await keyOf(theirs);
  const client = await new ClientFactory().createFromAgentCard(theirs);
  const message = seal(await ownCard('https://js.example/a2a'), 'ROLE_USER', /** @type {Body} */ (await json(process.stdin)));
  const request = { ...sdk.SendMessageRequest.fromJSON({}), message };
  const reply = await client.sendMessage(request, { serviceParameters: ServiceParameters.create(withA2AExtensions(extension)) });
  process.stdout.write(JSON.stringify(await open(/** @type {Message} */ (reply), key)));
}

/** @returns {Promise<void>} */
async function serve() {
  /** @type {typeof import('@a2a-js/sdk/server')} */
  const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = require('@a2a-js/sdk/server');
  /** @type {typeof import('@a2a-js/sdk/server/express')} */
  const { UserBuilder, agentCardHandler, jsonRpcHandler } = require('@a2a-js/sdk/server/express');
  const app = require('express')();
  const listener = app.listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const url = `http://127.0.0.1:${listener.address().port}`;
  const card = await ownCard(`${url}/a2a`);
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), {
    async execute(context, bus) {
      const { text, iss } = await open(context.userMessage);
      const reply = seal(card, 'ROLE_AGENT', { kind: 'echoed', text, heard: iss });
      bus.publish(AgentEvent.message({ ...reply, contextId: context.contextId }));
      bus.finished();
    },
    cancelTask: () => Promise.resolve(),
  });
  app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
  app.use('/a2a', jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  process.stdout.write(`${url}\n`);
  await once(process.stdin.resume(), 'end');
  listener.close();
  listener.closeAllConnections();
}

const [command, cardUrl] = process.argv.slice(2);
await (command === 'serve' ? serve() : call(cardUrl));
