import { toStandardJsonSchema as valibot } from '@valibot/to-json-schema';
import Ajv from 'ajv/dist/2020.js';
import { type } from 'arktype';
import fc from 'fast-check';
import { json, prompt, tool, withJsonSchema } from 'mcp-rx';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { WAYS } from '../everywhere.js';
import { responseTo, serverOf, serverRunning } from '../server/serving.js';

vi.spyOn(console, 'warn').mockImplementation(() => {});

/** What the tool got, or the text of the refusal. */
async function outcome(input, args, options = {}, run = json) {
  const server = serverRunning(run, { input, ...options });
  const { result } = await responseTo(server, 'tools/call', { name: 'work', arguments: args });
  return result.isError ? result.content[0].text : JSON.parse(result.content[0].text);
}
const served = (input, args) => outcome(input, args, {}, () => json(true));
const refused = (cause) => expect.stringContaining(cause);
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const many = (length, make) => Array.from({ length }, (_, at) => make(at));

const zodRow = z.object({ limit: z.number().optional(), dryRun: z.boolean().optional(), note: z.string().nullish() });
const arkRow = type({ 'limit?': 'number', 'dryRun?': 'boolean', 'note?': 'string | null' });
const valiRow = v.object({
  limit: v.optional(v.number()),
  dryRun: v.optional(v.boolean()),
  note: v.nullish(v.string()),
});
const plainRow = object({ limit: { type: 'number' }, dryRun: { type: 'boolean' }, note: { type: ['string', 'null'] } });

describe.each([
  ['Zod', z.object({ rows: z.array(zodRow) })],
  ['ArkType', type({ rows: arkRow.array() })],
  ['Valibot', valibot(v.object({ rows: v.array(valiRow) }))],
  [
    'plain JSON Schema',
    object(
      { rows: { type: 'array', items: { $ref: '#/$defs/row' } } },
      { $defs: { row: plainRow }, required: ['rows'] },
    ),
  ],
])('with %s', (_name, input) => {
  test('null is absence where only absence is allowed', async () => {
    expect(await outcome(input, { rows: [{ limit: null, note: null }] })).toEqual({ rows: [{ note: null }] });
    expect(await outcome(input, { rows: null })).toEqual(refused('rows: '));
  });

  test('an undeclared key is refused by name, or dropped if the server says so', async () => {
    const args = { rows: [{ limit: 1, dry_run: true }] };
    expect(await outcome(input, args)).toEqual(refused('rows.0: there is no field "dry_run". The fields are '));
    expect(await outcome(input, { rows: [{ other: null }] })).toEqual(refused('no field "other"'));
    expect(await outcome(input, JSON.parse('{"rows":[],"__proto__":{}}'))).toEqual(refused('no field "__proto__"'));
    expect(await outcome(input, args, { unknownArguments: 'drop' })).toEqual({ rows: [{ limit: 1 }] });
  });

  test('coerceArguments reads text as the declared type, if nothing is lost', async () => {
    const coerced = (rows) => outcome(input, { rows }, { coerceArguments: true });
    const rows = [{ limit: '2.50', dryRun: 'true', note: '007' }, '{"note":"1"}'];
    expect(await coerced(rows)).toEqual({ rows: [{ limit: 2.5, dryRun: true, note: '007' }, { note: '1' }] });
    expect(await coerced('[{"limit":"1e3"}]')).toEqual({ rows: [{ limit: 1000 }] });
    expect(await coerced('[{"dry_run":true}]')).toEqual(refused('no field "dry_run"'));
    expect(await coerced('[{"limit":9007199254740993}]')).toEqual(refused('rows: '));
    for (const limit of [
      '12345678901234567891',
      '0.1234567890123456789',
      '1e999',
      '1e-999',
      '007',
      '',
      '0x10',
      'null',
    ]) {
      expect(await coerced([{ limit }])).toEqual(refused('rows.0.limit: '));
    }
    expect(await outcome(input, { rows })).toEqual(refused('rows.0.limit: '));
  });

  test('arguments may have 20,000 values', async () => {
    expect(await served(input, { rows: many(19_999, () => ({})) })).toBe(true);
    expect(await served(input, { rows: many(20_000, () => ({})) })).toEqual(refused('more than 20000 values'));
    const refusal = await served(input, { rows: many(2000, () => ({ limit: 'x' })) });
    expect(refusal).toMatch(/: rows\.0\.limit: .* and many more$/);
  });
});

test('in a union, null is read by the branch that the tag picks', async () => {
  const input = z.discriminatedUnion('kind', [
    z.strictObject({ kind: z.literal('a'), size: z.number().optional() }),
    z.strictObject({ kind: z.literal('b'), size: z.number().nullable(), side: z.number() }),
  ]);
  expect(await outcome(input, { kind: 'a', size: null, side: null })).toEqual({ kind: 'a' });
  expect(await outcome(input, { kind: 'b', size: null, side: 1 })).toEqual({ kind: 'b', size: null, side: 1 });
});

test("null stays where OpenAPI's nullable allows it", async () => {
  const input = object({ owner: { type: 'string', nullable: true }, title: { type: 'string' } });
  expect(await outcome(input, { owner: null, title: null })).toEqual({ owner: null });
});

const counted = z.object({ count: z.coerce.number() });
test.each([counted, counted.nullable(), counted.meta({ id: 'Counted' }), counted.or(z.string())])(
  'null for a required field is left to the schema (%#)',
  async (row) => {
    expect(await outcome(z.object({ row }), { row: { count: null } })).toEqual({ row: { count: 0 } });
  },
);

test.each([
  ['requires it', object({ dryRun: {} }, { required: ['extra'] })],
  ['takes unevaluated fields', object({ dryRun: {} }, { unevaluatedProperties: { type: 'boolean' } })],
  ['takes additional fields', object({ dryRun: {} }, { additionalProperties: true })],
  ['has no properties', { type: 'object' }],
  ['declares it in another part', object({ dryRun: {} }, { allOf: [object({ extra: {} })] })],
  ['declares it under a condition', object({ dryRun: {} }, { if: true, then: object({ extra: {} }) })],
  ['is a loose Zod object', zodRow.loose()],
  ['has a strict branch first', z.strictObject({}).or(z.object({ extra: z.boolean() }))],
  ['has a branch of another type first', z.object({ extra: z.string() }).or(z.object({ extra: z.boolean() }))],
  ['is a record', z.record(z.string(), z.boolean())],
  ['is an intersection', zodRow.and(z.object({ extra: z.boolean() }))],
  ['is a loose Valibot object', valibot(v.looseObject({ dryRun: v.optional(v.boolean()) }))],
  ['has an ArkType index signature', type({ 'dryRun?': 'boolean', '[string]': 'unknown' })],
])('a key reaches the tool if the schema %s', async (_how, input) => {
  expect(await outcome(input, { extra: true })).toEqual({ extra: true });
});

const byId = z.object({ id: z.number() });
const tagged = (kind, fields) => z.object({ kind: z.literal(kind), ...fields });
const tags = z.discriminatedUnion('kind', [tagged('a', {}), tagged('b', { extra: z.number() })]);
test.each([
  ['an object with no fields', z.object({}), {}],
  ['a nullable object', byId.nullable(), { id: 1 }],
  ['a preprocess', z.preprocess((row) => row, byId), { id: 1 }],
  ['another branch of a tagged union', tags.nullable(), { kind: 'a' }],
  ['a later branch than the one that matches', byId.or(byId.extend({ extra: z.number() })), { id: 1 }],
  ['another branch of an untagged union', byId.or(z.object({ extra: z.number() })), { id: 1 }],
])('a key that Zod would strip is refused in %s', async (_where, row, value) => {
  const input = z.object({ rows: z.record(z.string(), row) });
  expect(await outcome(input, { rows: { a: value } })).toEqual({ rows: { a: value } });
  expect(await outcome(input, { rows: { a: { ...value, extra: 1 } } })).toEqual(
    refused('rows.a: there is no field "extra"'),
  );
});

test("a strict schema refuses an undeclared key even under unknownArguments: 'drop'", async () => {
  expect(await outcome(z.strictObject({}), { extra: 1 }, { unknownArguments: 'drop' })).toEqual(refused('"extra"'));
});

test('defaults come from the branch and the condition that apply, and each call gets its own copy', async () => {
  const branch = (kind, size) => object({ kind: { const: kind }, size: { default: size } });
  const input = object(
    {
      shapes: { items: { oneOf: [branch('a', 1), branch('b', 2)] } },
      options: { $ref: '#/$defs/options' },
      tags: { default: [] },
    },
    {
      if: { required: ['shapes'] },
      then: object({ draw: { default: true } }),
      $defs: { options: object({ dryRun: { type: 'boolean', default: true } }, { default: {} }) },
    },
  );
  const server = serverRunning((args) => (args.tags.push('x'), json(args)), { input });
  const got = async (args) =>
    JSON.parse((await responseTo(server, 'tools/call', { name: 'work', arguments: args })).result.content[0].text);
  const filled = { options: { dryRun: true }, tags: ['x'] };
  expect(await got({})).toEqual(filled);
  expect(await got({ shapes: [{ kind: 'b' }], options: { dryRun: null } })).toEqual({
    ...filled,
    shapes: [{ kind: 'b', size: 2 }],
    draw: true,
  });
});

test.each([
  ['synchronous', (check) => check],
  ['asynchronous', (check) => async (value) => check(value)],
])('a %s refinement runs once, whether it passes or fails', async (_kind, wrap) => {
  const check = vi.fn((n) => n > 0);
  const input = z.object({ n: z.number().refine(wrap(check), 'must be positive'), m: z.number().optional() });
  const coerced = (args) => outcome(input, args, { coerceArguments: true });
  expect(await coerced({ n: 1, m: '2' })).toEqual({ n: 1, m: 2 });
  expect(await coerced({ n: '-1' })).toEqual(refused('n: must be positive'));
  expect(await coerced({ n: 2, m: 'x' })).toEqual(refused('m: Invalid input: expected number'));
  expect(check.mock.calls).toEqual([[1], [-1], [2]]);
});

test('arguments may have 64 levels', async () => {
  const levels = (count) => many(count - 1, String).reduce((inner) => ({ inner }), {});
  expect(await served({ type: 'object' }, levels(64))).toBe(true);
  expect(await served({ type: 'object' }, levels(65))).toEqual(refused('more than 64 levels'));
});

const nested = (depth, op = 'or') => ({ of: depth === 0 ? [] : [nested(depth - 1, op)], op });
const zodRules = (of) => ['and', 'or'].map((op) => z.object({ of: z.array(of), op: z.literal(op) }));
const valibotRules = (of) => ['and', 'or'].map((op) => v.object({ of: v.array(of), op: v.literal(op) }));
const zodUnion = z.lazy(() => z.union(zodRules(zodUnion)));
const zodTagged = z.lazy(() => z.discriminatedUnion('op', zodRules(zodTagged.nullable())));
const valibotUnion = v.lazy(() => valibotBranches);
const valibotBranches = v.union(valibotRules(valibotUnion));
const valibotTagged = v.lazy(() => valibotVariants);
const valibotVariants = v.variant('op', valibotRules(valibotTagged));
const plainRule = {
  oneOf: ['and', 'or'].map((op) => object({ of: { items: { $ref: '#/properties/rule' } }, op: { const: op } })),
};

test.each([z.object({ rule: zodUnion }), valibot(v.object({ rule: valibotUnion }))])(
  'a union whose cost doubles at each level is refused (%#)',
  async (input) => {
    expect(await served(input, { rule: nested(8) })).toBe(true);
    for (const op of ['or', 'neither'])
      expect(await served(input, { rule: nested(30, op) })).toEqual(refused('recursive union'));
  },
);

test.each([z.object({ rule: zodTagged }), valibot(v.object({ rule: valibotTagged })), object({ rule: plainRule })])(
  'a discriminated or plain recursive union may use all the levels (%#)',
  async (input) => {
    expect(await served(input, { rule: nested(30) })).toBe(true);
    expect(await served(input, { rule: nested(30, 'neither') })).toEqual(refused('Invalid arguments'));
  },
);

test('uniqueItems compares values, whatever the order of their keys', async () => {
  const input = object({ ids: { uniqueItems: true } });
  expect(await served(input, { ids: many(19_000, (id) => id) })).toBe(true);
  expect(await served(input, { ids: [{ a: 1, b: [2] }, '1', 1, { b: [2], a: 1 }] })).toEqual(refused('item 3 repeats'));
});

test.each([
  ['date', ['2024-02-29'], ['2023-02-29', '2024-13-01', '1/2/2024']],
  ['time', ['23:59:60Z', '08:00:00.5+02:00'], ['08:00:00', '24:00:00Z']],
  ['date-time', ['2024-02-29T08:00:00Z', '2024-02-29 08:00:00-01:00'], ['2024-02-29', '2024-02-30T08:00:00Z']],
  ['duration', ['P1Y2DT3M', 'P2W'], ['P', 'P1DT', 'P1H']],
  ['email', ["o'hara+x@a-b.example"], ['a..b@c.d', 'a.@c.d', 'a@', 'a@b@c', 'a b@c.d']],
  ['hostname', ['a-b.example'], ['-a.example', 'a-.example', 'a..b', 'a'.repeat(64)]],
  ['ipv4', ['10.0.0.255'], ['10.0.0.256', '1.2.3']],
  ['ipv6', ['::1', '::ffff:1.2.3.4'], ['1::2::3', '::1]/x']],
  ['uri', ['urn:a:b', 'https://a.example/%20?q#f'], ['/a', 'a:b c', 'a:%zz']],
  ['uri-reference', ['../a', ''], ['a\\b', '#a#b']],
  ['uri-template', ['/a/{b}{?c,d*}'], ['/a/{b']],
  ['url', ['https://u:p@a-b.example.com:8080/c?d'], [`http://${'a'.repeat(100)}!`, 'http://10.0.0.1/', 'a.example']],
  ['uuid', ['00000000-0000-0000-0000-00000000000A'], ['0'.repeat(32)]],
  ['regex', ['^a+$'], ['(']],
  ['json-pointer', ['', '/a/~0'], ['a', '/~2']],
  ['json-pointer-uri-fragment', ['#/a'], ['/a']],
  ['relative-json-pointer', ['0#', '1/a'], ['/a', '01']],
])('the format %s is checked', async (format, good, bad) => {
  const input = object({ text: { format } });
  for (const text of good) expect(await served(input, { text }), text).toBe(true);
  for (const text of bad) expect(await served(input, { text }), text).toEqual(refused(`format ${format}`));
});

test.each([
  z.string().trim().max(3).regex(/^a+$/),
  z.preprocess(() => 'aaa', z.string().max(3).regex(/^a+$/)),
  z.string().max(3).regex(/^a+$/).catch('aaa'),
  z.string().max(3).regex(/^a+$/).or(z.string().trim()),
])('a text past its listed maxLength passes if the schema accepts it (%#)', async (text) => {
  expect(await outcome(z.object({ text }), { text: '  aaa  ' })).toEqual({ text: 'aaa' });
});

describe.each(WAYS)('$name', (way) => {
  const open = (...tools) =>
    way.open(serverOf({ tools: tools.map((it) => tool({ name: 'work', run: (args) => json(args), ...it })) }));
  const textOf = async (options, args) => (await (await open(options)).callTool('work', args)).text;

  test('a preprocess that changes 5,001 rows in place runs once on each, and not on the request', async () => {
    const toCents = (row) => Object.assign(row, { amount: row.amount * 100 });
    const input = z.object({ rows: z.array(z.preprocess(toCents, z.object({ amount: z.number() }))) });
    const args = { rows: many(5001, () => ({ amount: 5 })) };
    expect(await textOf({ input, run: ({ rows }) => json([...new Set(rows.map((it) => it.amount))]) }, args)).toBe(
      '[500]',
    );
    expect(args.rows[0]).toEqual({ amount: 5 });
  });

  test.each([
    [
      'Valibot',
      400_000,
      valibot(v.object({ rows: v.union([v.array(v.object({ a: v.string() })), v.array(v.string())]) })),
    ],
    ['Zod', 1_300_000, z.object({ rows: z.union([z.array(byId), z.array(z.string())]) })],
  ])('a %s union and %i empty objects get a refusal that names the limit', async (_name, count, input) => {
    expect(await textOf({ input }, { rows: Array(count).fill({}) })).toContain(
      'more than 20000 values (limits.values)',
    );
  });

  test('limits.values raises the limit', async () => {
    const options = { input: z.object({ ids: z.array(z.number()) }), limits: { values: 30_000 }, run: () => 'ran' };
    expect(await textOf(options, { ids: many(25_000, Number) })).toBe('ran');
    expect(await textOf(options, { ids: many(30_000, Number) })).toContain('more than 30000 values');
  });

  const EMAIL = /^.+@.+\..+x$/;
  test.each([
    object({ to: { type: 'string', maxLength: 254, pattern: EMAIL.source } }),
    z.object({ to: z.string().max(254).regex(EMAIL).optional() }),
    valibot(v.object({ to: v.pipe(v.string(), v.maxLength(254), v.regex(EMAIL)) })),
  ])('a pattern does not run on text that is too long (%#)', async (input) => {
    expect(await textOf({ input }, { to: '@.'.repeat(2000) })).toMatch(/": to: may have 254 characters at most$/);
  });

  test("OpenAPI 3.0's boolean exclusive bounds are converted", async () => {
    const input = object({ n: { minimum: 0, exclusiveMinimum: true, maximum: 5, exclusiveMaximum: false } });
    const client = await open({ input });
    expect((await client.request('tools/list')).result.tools[0].inputSchema.properties.n).toEqual({
      exclusiveMinimum: 0,
      maximum: 5,
    });
    expect((await client.callTool('work', { n: 0 })).text).toContain('n: must be above 0');
    expect((await client.callTool('work', { n: 5 })).text).toBe('{"n":5}');
  });

  test('an undeclared argument is refused by a tool, a prompt and a method, and left out of a form’s answer', async () => {
    const input = z.object({ table: z.string(), where: z.string().optional() });
    const args = { table: 'users', filter: 'id=7' };
    const asks = async (_args, { mcp }) => json(await mcp.elicit({ message: 'm', requestedSchema: input }));
    const options = {
      tools: [tool({ name: 'work', input, run: (args) => json(args) }), tool({ name: 'asks', run: asks })],
      prompts: [prompt({ name: 'work', input, run: (got) => JSON.stringify(got) })],
      extensions: [{ methods: { 'x/work': { params: input, run: (got) => ({ got }) } } }],
    };
    const client = await way.open(serverOf(options));
    const cause = 'there is no field "filter". The fields are table, where';
    expect((await client.callTool('work', args)).text).toContain(cause);
    expect((await client.request('prompts/get', { name: 'work', arguments: args })).error.message).toContain(cause);
    expect((await client.request('x/work', args)).error.message).toContain(cause);
    expect((await client.callTool('asks', {}, { answers: [{ action: 'accept', content: args }] })).text).toBe(
      '{"action":"accept","content":{"table":"users"}}',
    );

    const dropping = await way.open(serverOf({ ...options, unknownArguments: 'drop' }));
    expect((await dropping.callTool('work', args)).text).toBe('{"table":"users"}');
    expect((await dropping.request('x/work', args)).result.got).toEqual({ table: 'users' });
  });

  const listing = { inputSchema: object({}) };
  test("a tool with no input gets {}, unless it is another server's", async () => {
    expect(await textOf({}, { isAdmin: true })).toBe('{}');
    expect(await textOf({ listing }, { isAdmin: true })).toBe('{"isAdmin":true}');
  });

  test("a plain schema's default is filled in", async () => {
    expect(await textOf({ input: object({ dryRun: { type: 'boolean', default: true } }) }, {})).toBe('{"dryRun":true}');
  });

  test.each([{ input: z.object({ ids: z.array(z.number()) }) }, { input: { type: 'object' } }, {}])(
    'an integer that may have been rounded is refused by its path (%#)',
    async (options) => {
      const client = await open({ ...options, run: () => 'ran' });
      const ids = JSON.parse('[9007199254740993, -1234567890123456789, 123456789012345678901234567890]');
      const { text } = await client.callTool('work', { ids });
      expect(text).toMatch(/ids\.0: this number is too large.*ids\.1: .*ids\.2: /);
      expect(text).not.toMatch(/\d{3}/);
      expect((await client.callTool('work', { ids: [6.02e23, -1e300, 2 ** 53 - 1] })).text).toBe('ran');
    },
  );
});

test('unevaluatedProperties and unevaluatedItems count only the branches that match', async () => {
  const anyOf = [object({ a: { type: 'number' } }), object({ b: {} })];
  const list = { prefixItems: [{}], contains: { const: 'x' }, unevaluatedItems: false };
  const input = object({ list }, { anyOf, unevaluatedProperties: false });
  expect(await served(input, { a: 1, b: 1, list: [1, 'x'] })).toBe(true);
  expect(await served(input, { a: 'x', list: [1, 'x', 2] })).toEqual(
    refused('list.2: is not allowed; a: is not allowed'),
  );
});

test('a plain JSON Schema gives the verdicts of an independent validator', async () => {
  const key = fc.constantFrom('a', 'b');
  const size = fc.nat(2);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(0, 1, 1.5, '', 'a', '😀', true),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value')),
    ),
  }));
  const { schema } = fc.letrec((tie) => {
    const one = tie('schema');
    const some = fc.array(one, { minLength: 1, maxLength: 2 });
    const all = (names, arbitrary) => names.split(' ').map((name) => fc.tuple(fc.constant(name), arbitrary));
    const keyword = fc.oneof(
      ...all('type', fc.constantFrom('string', 'integer', 'number', 'array', 'object')),
      ...all('minimum exclusiveMaximum minLength maxLength minItems maxItems maxProperties', size),
      ...all('const', value),
      ...all('required', fc.array(key)),
      ...all('uniqueItems', fc.boolean()),
      ...all('items contains not if then else additionalProperties propertyNames', one),
      ...all('allOf anyOf oneOf prefixItems', some),
      ...all('properties patternProperties dependentSchemas', fc.dictionary(key, one)),
    );
    return {
      schema: fc.oneof(
        { maxDepth: 3 },
        fc.boolean(),
        fc.array(keyword, { maxLength: 3 }).map(Object.fromEntries),
        fc.array(keyword, { maxLength: 2 }).map(Object.fromEntries),
      ),
    };
  });
  const ajv = new Ajv({ strict: false, validateSchema: false, allErrors: true });
  const agrees = async (field, sent) => {
    // As an output, since arguments have rules beside their schema.
    const output = object({ field });
    const { result } = await responseTo(
      serverRunning(() => ({ field: sent }), { output }),
      'tools/call',
      { name: 'work' },
    );
    expect(!result.isError).toBe(ajv.validate(output, { field: sent }));
  };
  await fc.assert(fc.asyncProperty(schema, value, agrees), { seed: 1, numRuns: 500 });
});

const down = async () => {
  throw new Error('The database is down.');
};
const slow = () => new Promise((resolve) => setImmediate(resolve, true));

// Vitest fails the run on a rejection that nobody handles.
test.each([
  z.object({ id: z.string().refine(down) }),
  z.object({ id: z.string().transform(down) }),
  z.object({ id: z.lazy(() => z.string().refine(slow).superRefine(down).refine(down)) }),
  withJsonSchema(z3.object({ id: z3.string().refine(down) }), { type: 'object' }),
  withJsonSchema(v.objectAsync({ id: v.pipeAsync(v.string(), v.checkAsync(down)) }), { type: 'object' }),
])('an async check that rejects fails its own call, and is reported once (%#)', async (input) => {
  const onError = vi.fn();
  expect(await outcome(input, { id: '1' }, { onError })).toBe('The database is down.');
  await slow();
  expect(onError).toHaveBeenCalledOnce();
});
