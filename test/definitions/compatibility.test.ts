import { createMCPClient } from '@ai-sdk/mcp';
import { toStandardJsonSchema as valibot } from '@valibot/to-json-schema';
import Ajv from 'ajv';
import addFormats from 'ajv-formats';
import Ajv2020 from 'ajv/dist/2020.js';
import { type } from 'arktype';
import fc from 'fast-check';
import { json, mcpHttpHandler, resource, tool, withJsonSchema } from 'mcp-rx';
import { callTool } from 'mcp-rx/testing';
import * as v from 'valibot';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { OFFICIAL_CLIENTS, urlOf } from '../server/official-clients.js';
import { responseTo, serverOf, serverRunning } from '../server/serving.js';
import { LIBRARIES, samples } from './samples.js';

const run = () => '';
const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
beforeEach(() => void warn.mockClear());

// As the official clients set them up: 1.x reads by draft 7, and 2.x by 2020-12.
const VALIDATORS = [Ajv, Ajv2020].map((Kind) => addFormats(new Kind({ strict: false, validateSchema: false })));
const faultsOf = (schema, value) => VALIDATORS.flatMap((ajv) => (ajv.validate(schema, value) ? [] : ajv.errorsText()));
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });

const shapes = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('circle'), radius: z.number() }),
  z.object({ kind: z.literal('box'), side: z.number(), color: z.string().optional() }),
]);
const tree = z.object({ children: z.array(z.lazy(() => tree)) });
const named = z.object({ n: z.number() }).meta({ id: 'Named' });

const field = (schema, value) => [z.object({ field: schema }), { field: value }];
const INPUTS = [
  [shapes, { kind: 'box', side: 1 }],
  [z.union([named, z.object({ n: z.string() })]).and(z.object({ b: z.boolean() })), { n: 'x', b: true }],
  [valibot(v.intersect([v.object({ a: v.string() }), v.object({ b: v.string() })])), { a: '', b: '' }],
  [type({ a: 'string' }).or({ b: 'string >= 2' }), { b: '😀' }],
  [z.object({ a: named, b: named }), { a: { n: 1 }, b: { n: 2 } }],
  [tree, { children: [{ children: [] }] }],
  field(z.string().regex(/^[\w-.]+$/), 'a.b'),
  field(z.string().regex(/^abc$/i), 'ABC'),
  field(z.url(), 'https://de.wikipedia.org/wiki/Köln'),
  field(z.iso.datetime({ local: true }), '2026-01-01T10:00:00'),
  field(z.number().multipleOf(0.01), 0.07),
  field(z.tuple([z.string()], z.number()), ['a', 1]),
  [valibot(v.object({ a: v.pipe(v.string(), v.trim(), v.toLowerCase(), v.check(Boolean)) })), { a: ' A' }],
  [valibot(v.object({ a: v.pipe(v.string(), v.regex(/^abc$/i)) })), { a: 'ABC' }],
  [withJsonSchema(z3.object({ a: z3.string().min(2) }), object({ a: { type: 'string', minLength: 2 } })), { a: '😀' }],
  [object({ a: { type: 'string', nullable: true } }, { required: ['a'] }), { a: null }],
  [object({ any: true, never: false }), { any: 1 }],
  [object({ region: { type: ['string', 'null'], 'x-mcp-header': 'Region' } }), { region: null }],
];
const OUTPUTS = [
  ...INPUTS,
  field(z.string().min(2).trim(), ' a'),
  field(z.array(z.string()).min(1).default([]), undefined),
  field(z.unknown(), undefined),
  field(z.any().nullable(), undefined),
  field(z.unknown().meta({ examples: [1] }), undefined),
  field(z.record(z.enum(['a', 'b']), z.number().optional()), { a: 1 }),
  [object({ n: { type: 'number', minimum: 0, exclusiveMinimum: true } }, { $schema: 'draft-04', id: 'a' }), { n: 1 }],
  [object({ a: { type: 'string', format: 'email' }, b: { nullable: true }, c: { enum: [] } }), { a: 'root@localhost' }],
  [object({ pair: { items: [{ type: 'string' }], additionalItems: false } }), { pair: ['a'] }],
  [object({ a: { type: 'string' } }, { $id: 'https://example.com/same' }), { a: '' }],
  [object({ a: { type: 'number' } }, { $id: 'https://example.com/same' }), { a: 1 }],
];
const ROOTS = [
  [z.array(tree), [{ children: [{ children: [] }] }]],
  [z.string(), ''],
  [z.object({ n: z.number() }).nullable(), { n: 1 }],
  [z.object({ n: z.number() }).nullable(), null],
  [{ type: 'array', items: { $ref: '#' } }, [[]]],
];

const generated = fc.sample(samples, { seed: 20260728, numRuns: 30 }).flatMap((sample) => {
  return LIBRARIES.map((library) => [library(sample), { field: sample.value }]);
});
const inputs = [...INPUTS, ...generated];
const outputs = [...OUTPUTS, ...generated];
const tools = [
  ...inputs.map(([input], at) => tool({ name: `in${at}`, input, run })),
  ...outputs.map(([output, value], at) => tool({ name: `out${at}`, output, run: () => value })),
  ...ROOTS.map(([output, value], at) => tool({ name: `root${at}`, output, run: () => value })),
];

test("every input that the author's schema passes, the listed one passes", async () => {
  const server = serverOf({ tools });
  for (const [at, [, value]] of inputs.entries()) {
    const { inputSchema } = tools[at];
    expect((await callTool(server, `in${at}`, value)).result.isError).toBeUndefined();
    expect(faultsOf(inputSchema, value), JSON.stringify([inputSchema, value])).toEqual([]);
    expect(['anyOf', 'oneOf', 'allOf'].filter((keyword) => keyword in inputSchema)).toEqual([]);
  }
});

test.each(OFFICIAL_CLIENTS.slice(0, 2))(
  'the $name client loads every listing, and passes every result',
  async ({ connect, revision }) => {
    const client = await connect(await urlOf(mcpHttpHandler(serverOf({ tools }))));
    expect((await client.listTools()).tools).toHaveLength(tools.length);
    for (const at of outputs.keys()) expect((await client.callTool({ name: `out${at}` })).isError).toBeUndefined();
    for (const [at, [, value]] of ROOTS.entries()) {
      const { structuredContent } = await client.callTool({ name: `root${at}` });
      expect(structuredContent).toEqual(revision === '2026-07-28' ? value : { result: value });
    }
  },
);

test("Vercel's client loads every listing", async () => {
  const url = await urlOf(mcpHttpHandler(serverOf({ tools })));
  const client = await createMCPClient({ transport: { type: 'http', url: String(url) } });
  onTestFinished(() => client.close());
  expect(Object.keys(await client.tools())).toHaveLength(tools.length);
});

test('a union is listed as one object that tells its branches apart, and is still validated as a union', async () => {
  expect(tool({ name: 'draw', input: shapes, run }).inputSchema).toMatchObject({
    description: 'Give one of these sets of fields: { kind: "circle", radius } or { kind: "box", side, color? }.',
    properties: { kind: { enum: ['circle', 'box'] }, radius: {}, side: {}, color: {} },
    required: ['kind'],
  });
  const { result } = await callTool(serverRunning(run, { input: shapes }), 'work', { kind: 'circle' });
  expect(result.content[0].text).toContain('radius: ');
});

test.each([
  [named, { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] }],
  [z.string().regex(/^a+$/).min(2), { type: 'string', pattern: '^a+$', minLength: 2 }],
  [z.string().regex(/^a$/i).describe('An a.'), { type: 'string', description: 'An a. (pattern: /^a$/i)' }],
  [z.url(), { type: 'string', description: '(format: uri)' }],
  [z.tuple([z.string()]), expect.objectContaining({ items: { type: 'string' }, maxItems: 1 })],
])('a field is listed as the nearest thing that clients take (%#)', (schema, listed) => {
  const { inputSchema } = tool({ name: 'a', input: z.object({ a: schema, b: schema }), run });
  expect(inputSchema.properties).toEqual({ a: listed, b: listed });
  expect(warn).not.toHaveBeenCalled();
});

test.each([
  [{ name: 'get user' }, 'refuse this name'],
  [{ name: 'a/b' }, 'refuse this name'],
  [{ name: 'a.b' }, 'refuse this name'],
  [{ name: '2fa' }, 'refuse this name'],
  [{ name: 'a'.repeat(65) }, 'refuse this name'],
  [{ input: object({ 'ids[]': {} }) }, 'refuse the argument "ids[]"'],
  [{ input: object({}, { anyOf: [{ required: ['a'] }] }) }, 'Move it into a property'],
  [{ input: object({ a: { type: 'array' } }) }, 'Add items'],
  [{ input: tree }, 'to a fixed depth'],
  [{ listing: { annotations: { readOnlyHint: 'true' } } }, 'readOnlyHint must be true or false. It is left out'],
  [{ listing: { icons: [{ url: 'a.png' }] } }, 'an icon must have a src'],
])('what cannot be rewritten still loads, with one warning that names the fix (%#)', (options, fix) => {
  tool({ name: 'warned', run, ...options });
  tool({ name: 'warned', run, ...options });
  expect(warn.mock.calls).toEqual([[expect.stringContaining(fix)]]);
});

test('a JSON Schema that Zod has written may be a part of a plain one', () => {
  const { inputSchema } = tool({ name: 'generated', input: object({ a: z.toJSONSchema(z.string()) }), run });
  expect(inputSchema.properties.a.type).toBe('string');
});

test.each([
  [{ annotations: { readOnlyHint: 'false' } }, 'tool "a": annotations.readOnlyHint must be true or false.'],
  [{ annotations: { destructiveHint: 1 }, listing: {} }, 'destructiveHint must be true or false'],
  [{ icons: [{ url: 'a.png' }] }, 'an icon must have a src'],
  [{ icons: [{ src: 'a.png', sizes: '48x48' }] }, 'icons.sizes must be an array'],
  [{ _meta: { tags: new Set(['a']) } }, '_meta.tags is a Set'],
])("the author's own malformed hint throws, in a definition and in with (%#)", (options, message) => {
  expect(() => tool({ name: 'a', run, ...options })).toThrow(message);
  expect(() => tool({ name: 'a', run }).with(options)).toThrow(message);
});

test('x-mcp-header on an argument with two types throws', () => {
  const input = object({ a: { type: ['string', 'integer'], 'x-mcp-header': 'A' } });
  expect(() => tool({ name: 'a', input, run })).toThrow('must be on an argument that has one type');
});

test("a malformed hint in another server's entry costs only that hint", async () => {
  const annotations = { priority: 5, lastModified: 'yesterday', audience: ['user'] };
  const listing = { annotations, _meta: JSON.parse('{ "max": 1e999 }') };
  const server = serverOf({ resources: [resource({ name: 'a', uri: 'a://b', listing, read: run })] });
  expect((await responseTo(server, 'resources/list')).result.resources).toEqual([
    { name: 'a', uri: 'a://b', annotations: { audience: ['user'] }, _meta: { max: null } },
  ]);
});

const titled = z.union([z.literal('s').meta({ title: 'Small' }), z.literal('l').meta({ title: 'Large' })]);
const choice = (...texts) => ({ type: 'string', enum: texts });
const FORM_FIELDS = [
  [z.literal([1, 2]).default(2), { ...choice('1', '2'), default: '2' }, '1', 1],
  [z.literal([0, 'all']), choice('0', 'all'), '0', 0],
  [z.array(z.literal([1, 2])), { type: 'array', items: choice('1', '2') }, ['2'], [2]],
  [
    titled,
    {
      type: 'string',
      oneOf: [
        { const: 's', title: 'Small' },
        { const: 'l', title: 'Large' },
      ],
    },
    's',
    's',
  ],
  [z.literal(true), { type: 'boolean' }, true, true],
  [z.string().nullable().default(null), { type: 'string' }, 'a', 'a'],
  [z.int().positive().max(9), expect.objectContaining({ type: 'integer', minimum: 1 }), 1, 1],
  [{ type: 'integer', enum: [1, 2] }, choice('1', '2'), '2', 2],
  [{ type: ['string', 'null'], format: 'hostname' }, { type: 'string' }, 'a', 'a'],
  [{ type: 'array', items: { enum: ['a'] } }, { type: 'array', items: choice('a') }, ['a'], ['a']],
];

test.each(OFFICIAL_CLIENTS.slice(0, 2))('the $name client is shown the choices of each form', async ({ connect }) => {
  const ask = async ({ at }, { mcp }) => {
    const [field] = FORM_FIELDS[at];
    const requestedSchema = field['~standard'] ? z.object({ field }) : object({ field });
    return json((await mcp.elicit({ message: String(at), requestedSchema })).content.field);
  };
  const shown = [];
  const client = await connect(
    await urlOf(mcpHttpHandler(serverRunning(ask, { input: { type: 'object' } }))),
    ({ message, requestedSchema }) => {
      shown.push(requestedSchema.properties.field);
      return { action: 'accept', content: { field: FORM_FIELDS[message][2] } };
    },
  );
  for (const [at, [, , , value]] of FORM_FIELDS.entries()) {
    expect((await client.callTool({ name: 'work', arguments: { at } })).content).toEqual([json(value)]);
  }
  expect(shown).toEqual(FORM_FIELDS.map((row) => row[1]));
});
