import { type Context, type Infer, type Schema, schemaParser, type SchemaParser } from 'mcp-rx';
import { isObservable, type Observable } from 'rxjs';
import { checkOptions, FUNCTION, NAME, OBJECT, type Rule, SCOPES, TEXT, UNCHECKED } from '../protocol/checks.js';
import type { Cursor, EventPage } from '../common/events.js';
import { type HeaderParam, headerParamsOf } from '../protocol/header-params.js';
import { type Fields, isObject, quote, withoutUndefined } from '../protocol/json.js';

/** An event from `read` or `follow`. It needs an `eventId`, unless its type has `id`. */
export interface ReadEvent<Payload> {
  readonly data: Payload;
  readonly eventId?: string;
  /** Default: now. */
  readonly timestamp?: string | Date;
  /** The position after it. Without one, a subscriber that resumes may get its page again. */
  readonly cursor?: Cursor;
}

/** What `with` can change in an event type. */
export interface EventChanges {
  readonly name?: string;
  readonly title?: string;
  readonly description?: string;
  /** The subscriber needs all of them. */
  readonly scopes?: readonly string[];
  readonly _meta?: Fields;
}

/** What `event()` takes. */
export interface EventOptions<Input = Schema, Payload = Schema> extends EventChanges {
  readonly name: string;
  /** The schema of a subscription's arguments. */
  readonly input?: Input;
  /** The schema of an event's data, which must describe an object. */
  readonly payload?: Payload;
  /** Each value is published. It is subscribed to when the server is made, and again with back-off after an error. */
  readonly source?: Observable<Infer<Payload, 'input', object>>;
  /** Gives the `eventId`. A log stores one id once. Default: a random id. */
  readonly id?: (payload: Infer<Payload, 'output'>) => string | number;
  /** Whether a subscriber gets an event. It must be synchronous. Throwing an `McpError` ends the subscription. */
  readonly where?: (payload: Infer<Payload, 'output'>, args: Infer<Input, 'output'>, context: Context) => unknown;
  /** Replaces the log: gives the events after `cursor`. For `null`, it gives no events and the current position. */
  readonly read?: (
    cursor: Cursor,
    args: Infer<Input, 'output'>,
    context: Context,
  ) => ReadPage<Payload> | PromiseLike<ReadPage<Payload>>;
  /** As `read`, but emits pages as they occur, the first at once. Push uses it in place of polling `read`. */
  readonly follow?: (cursor: Cursor, args: Infer<Input, 'output'>, context: Context) => Observable<ReadPage<Payload>>;
  /** An entry from another server's `events/list`. Its schemas are listed, and nothing is validated against them. */
  readonly listing?: Fields;
}

type ReadPage<Payload> = EventPage<ReadEvent<Infer<Payload, 'input', object>>>;

/** A kind of event that clients can subscribe to. `Data` is what `publish` takes for it. */
export interface EventType<Data = unknown> {
  readonly kind: 'event';
  readonly name: string;
  readonly title?: string;
  readonly description?: string;
  readonly scopes: readonly string[];
  /** Its entry in `events/list`, without `delivery`. */
  readonly listing: Readonly<Fields>;
  // As on the other kinds, so that the proxy's `map` can read these without checking `kind`.
  readonly annotations?: undefined;
  readonly inputSchema?: undefined;
  readonly outputSchema?: undefined;
  readonly uri?: undefined;
  readonly uriTemplate?: undefined;
  /** A copy with changes. */
  with(changes: EventChanges): EventType<Data>;
}

/** An `EventType`, with the members that only the extension uses. */
export interface EventDefinition extends EventType {
  readonly options: EventOptions;
  readonly owner: string;
  readonly headerParams: readonly HeaderParam[];
  /** Whether its events are in the store, and not in the user's own system. */
  readonly logged: boolean;
  readonly parseArguments: SchemaParser['parse'];
  readonly parsePayload: SchemaParser['parse'];
}

const CHANGES = { name: NAME, title: TEXT, description: TEXT, scopes: SCOPES, _meta: OBJECT };
const OBSERVABLE: Rule = [isObservable, 'an Observable'];
const NO_INPUT = { type: 'object', properties: {}, additionalProperties: false } as const;

/** Defines an event type. Its schemas are converted here, and a bad one throws here. */
export function event<Input extends Schema | undefined = undefined, Payload extends Schema | undefined = undefined>(
  options: EventOptions<Input, Payload>,
): EventType<Infer<Payload, 'input', object>> {
  const owner = `event ${quote(options?.name)}`;
  const schemas = { input: UNCHECKED, payload: UNCHECKED, listing: OBJECT };
  const functions = { id: FUNCTION, where: FUNCTION, read: FUNCTION, follow: FUNCTION };
  checkOptions(owner, options, { ...CHANGES, ...schemas, ...functions, source: OBSERVABLE }, ['name']);
  const { name, title, description, _meta, scopes = [], source, read, follow, listing } = options;
  const logged = !read && !follow;
  if (source && !logged)
    throw new TypeError(`${owner}: source feeds the log, which read and follow replace. Give one.`);
  const input = listing && !options.input ? undefined : schemaParser(options.input ?? NO_INPUT, 'input', owner);
  const payload = options.payload && schemaParser(options.payload, 'output', owner);
  const payloadSchema = payload?.jsonSchema ?? listing?.payloadSchema ?? { type: 'object' };
  if (payload && payload.jsonSchema.type !== 'object')
    throw new TypeError(`${owner}: payload must describe an object. Wrap it: z.object({ value: … }).`);
  const inputSchema = input?.jsonSchema ?? (isObject(listing?.inputSchema) ? listing.inputSchema : { type: 'object' });

  const definition: EventDefinition = {
    kind: 'event',
    name,
    title,
    description: description ?? (listing?.description as string | undefined),
    scopes,
    listing: { ...listing, ...withoutUndefined({ name, title, description, inputSchema, payloadSchema, _meta }) },
    with(changes) {
      checkOptions(`${owner}: with`, changes, CHANGES);
      return event({ ...options, ...withoutUndefined({ ...changes }) });
    },
    options: options as unknown as EventOptions,
    owner,
    headerParams: headerParamsOf(inputSchema, owner),
    logged,
    parseArguments: input?.parse ?? ((args) => args),
    parsePayload(data) {
      if (isObject(data)) return payload ? payload.parse(data) : data;
      throw new TypeError(`The payload of ${owner} must be an object, but it is ${quote(data)}.`);
    },
  };
  return definition;
}
