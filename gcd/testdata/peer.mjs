// A second opinion on KERI, from signify-ts in the folder LAKE_NODE_MODULES.
//
//   node peer.mjs check < STREAM   confirms SAIDs, signatures and thresholds
//   node peer.mjs issue < TERMS    writes a GCD, before and after its revocation
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import { pathToFileURL } from 'node:url';

/** @typedef {Record<string, any>} Body */
/** @typedef {import('signify-ts').Signer} Signer */
/** @typedef {import('signify-ts').Serder} Serder */

const entry = join(process.env.LAKE_NODE_MODULES ?? '', 'signify-ts', 'dist', 'index.js');
/** @type {typeof import('signify-ts')} */
const keri = await import(pathToFileURL(entry).href);
await keri.ready();

const blake3 = keri.MtrDex.Blake3_256;

/**
 * @param {unknown} holds
 * @param {string} claim
 * @returns {void}
 */
function confirm(holds, claim) {
  if (!holds) throw new Error(`signify-ts does not confirm ${claim}`);
}

/**
 * @param {string} key
 * @returns {string} the digest that commits to a next key
 */
const commitment = (key) => new keri.Diger({ code: blake3 }, keri.b(key)).qb64;

/**
 * @param {Body} body
 * @returns {Body} body with its SAID, and its size if it has a version
 */
const saidified = (body) => keri.Saider.saidify({ ...body })[1];

/**
 * @param {Body} body an inception, whose identifier is its SAID
 * @returns {string}
 */
const prefix = (body) => new keri.Prefixer({ code: blake3 }, { ...body }).qb64;

/**
 * Splits a stream, which signify-ts cannot do itself.
 * @param {Buffer} stream
 * @returns {Generator<{raw: Buffer, attached: string}>}
 */
function* messages(stream) {
  while (stream.length > 0) {
    const size = parseInt(keri.deversify(stream.toString('latin1', 6, 23))[3], 16);
    const next = stream.indexOf('{', size);
    const end = next < 0 ? stream.length : next;
    yield { raw: stream.subarray(0, size), attached: stream.toString('latin1', size, end) };
    stream = stream.subarray(end);
  }
}

/**
 * @param {string} attached a group of controller signatures
 * @returns {import('signify-ts').Siger[]}
 */
function signatures(attached) {
  const counter = new keri.Counter({ qb64: attached });
  let rest = attached.slice(counter.qb64.length);
  return Array.from({ length: counter.count }, () => {
    const siger = new keri.Siger({ qb64: rest });
    rest = rest.slice(siger.qb64.length);
    return siger;
  });
}

/**
 * @param {Buffer} stream
 * @returns {{saids: number, signatures: number}} how many were confirmed
 */
function check(stream) {
  const counts = { saids: 0, signatures: 0 };
  /** @type {Map<string, Body>} */
  const established = new Map();
  for (const { raw, attached } of messages(stream)) {
    /** @type {Body} */
    const body = JSON.parse(raw.toString());
    confirm(keri.dumps(body, keri.Serials.JSON) === raw.toString(), `the bytes of ${body.d}`);
    for (const block of [body, body.a, body.e, body.r].filter((b) => b?.d)) {
      const said = block.t === 'icp' || block.t === 'vcp' ? prefix(block) : saidified(block).d;
      confirm(said === block.d, `the SAID ${block.d}`);
      counts.saids++;
    }
    if (!['icp', 'rot', 'ixn'].includes(body.t)) continue;

    const before = established.get(body.i) ?? body;
    const state = body.t === 'ixn' ? before : body;
    established.set(body.i, state);
    const sigers = signatures(attached);
    for (const { index, raw: signature } of sigers) {
      confirm(new keri.Verfer({ qb64: state.k[index] }).verify(signature, raw), `a signature on ${body.d}`);
      counts.signatures++;
    }
    confirm(new keri.Tholder({ sith: state.kt }).satisfy(sigers.map((s) => s.index)), `the threshold of ${body.d}`);
    if (body.t === 'rot') {
      const foreseen = sigers.filter((s) => before.n[s.ondex ?? -1] === commitment(body.k[s.index]));
      confirm(new keri.Tholder({ sith: before.nt }).satisfy(foreseen.map((s) => s.ondex)), `the next keys of ${body.d}`);
    }
  }
  return counts;
}

/**
 * Issues a GCD from a two-key identifier, which then rotates and revokes it.
 * @param {{schema: string, rules: string, attributes: Body}} terms
 * @returns {{issuer: string, issued: string, revoked: string}}
 */
function issue({ schema, rules, attributes }) {
  const [first, second, third] = [0, 1, 2].map(() => [new keri.Signer({}), new keri.Signer({})]);
  /** @type {(signers: Signer[]) => string[]} */
  const keys = (signers) => signers.map((s) => s.verfer.qb64);
  const halves = ['1/2', '1/2'];
  const dt = '2026-08-01T09:00:00.000000+00:00';
  let stream = '';
  let signers = first;
  let head = keri.incept({ keys: keys(first), isith: halves, ndigs: keys(second).map(commitment), nsith: halves, code: blake3 });
  const pre = head.pre;

  /** @type {(event: Serder) => void} */
  const append = (event) => {
    const sigers = signers.map((s, i) => /** @type {import('signify-ts').Siger} */ (s.sign(keri.b(event.raw), i)));
    stream += keri.d(keri.messagize(event, sigers, undefined, undefined, undefined, true));
    head = event;
  };
  /** @type {(event: Body) => void} */
  const record = (event) => {
    const data = [{ i: event.i, s: event.s, d: event.d }];
    append(keri.interact({ pre, dig: head.sad.d, sn: head.sn + 1, data, version: undefined, kind: undefined }));
    stream += JSON.stringify(event) + keri.d(keri.serializeIssExnAttachment(head));
  };

  append(head);
  const v = keri.versify(keri.Protocols.KERI);
  const vcp = saidified({ v, t: 'vcp', d: '', i: '#'.repeat(44), ii: pre, s: '0', c: ['NB'], bt: '0', b: [], n: new keri.Salter({}).qb64 });
  const ri = prefix(vcp);
  record({ ...vcp, d: ri, i: ri });
  const acdc = saidified({
    v: keri.versify(keri.Protocols.ACDC), d: '', i: pre, ri, s: schema, a: saidified({ d: '', ...attributes }), r: rules,
  });
  const iss = saidified({ v, t: 'iss', d: '', i: acdc.d, s: '0', ri, dt });
  record(iss);
  stream += JSON.stringify(acdc);
  signers = second;
  append(keri.rotate({ pre, dig: head.sad.d, sn: head.sn + 1, keys: keys(second), isith: halves, ndigs: keys(third).map(commitment), nsith: halves }));
  const issued = stream;
  record(saidified({ v, t: 'rev', d: '', i: acdc.d, s: '1', ri, p: iss.d, dt }));
  return { issuer: pre, issued, revoked: stream };
}

const input = readFileSync(0);
process.stdout.write(JSON.stringify(process.argv[2] === 'issue' ? issue(JSON.parse(input.toString())) : check(input)));
