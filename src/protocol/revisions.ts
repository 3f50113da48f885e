import { INVALID_PARAMS, RESOURCE_NOT_FOUND } from './errors.js';
import { LISTEN } from './messages.js';

/** Everything that differs between MCP's revisions. */
export interface Revision {
  readonly version: string;
  /**
   * A client opens a session with `initialize`, and is asked questions mid-call. Otherwise each request describes its
   * client in `_meta`, a question is an `input_required` result, and results carry `resultType` and cache hints.
   */
  readonly sessions: boolean;
  readonly methods: ReadonlySet<string>;
  readonly batches: boolean;
  /** Its clients can parse an SSE event with empty data, which gives them an id to resume from. */
  readonly priming: boolean;
  /** The content types that its clients cannot parse. */
  readonly unknownContent: readonly string[];
  readonly resourceNotFoundCode: number;
}

/** The methods that run a definition's function. They alone may ask questions, and they carry `Mcp-Name`. */
export const DEFINITION_METHODS: ReadonlySet<string> = new Set(['tools/call', 'prompts/get', 'resources/read']);

const LISTS = ['tools/list', 'prompts/list', 'resources/list', 'resources/templates/list'];
const SHARED = [...DEFINITION_METHODS, ...LISTS, 'completion/complete'];

/** The methods whose results carry cache hints. */
export const CACHEABLE_METHODS: ReadonlySet<string> = new Set([
  ...LISTS,
  'resources/read',
  'server/discover',
  'skills/list',
  'skills/get',
  'resources/directory/read',
]);

const WITH_SESSIONS = {
  sessions: true,
  methods: new Set([
    ...SHARED,
    'initialize',
    'ping',
    'logging/setLevel',
    'resources/subscribe',
    'resources/unsubscribe',
  ]),
  batches: false,
  priming: false,
  unknownContent: [],
  resourceNotFoundCode: RESOURCE_NOT_FOUND,
};

/** Newest first. */
export const REVISIONS: readonly Revision[] = [
  {
    ...WITH_SESSIONS,
    version: '2026-07-28',
    sessions: false,
    methods: new Set([...SHARED, 'server/discover', LISTEN]),
    resourceNotFoundCode: INVALID_PARAMS,
  },
  { ...WITH_SESSIONS, version: '2025-11-25', priming: true },
  { ...WITH_SESSIONS, version: '2025-06-18' },
  { ...WITH_SESSIONS, version: '2025-03-26', batches: true, unknownContent: ['resource_link'] },
  { ...WITH_SESSIONS, version: '2024-11-05', batches: true, unknownContent: ['resource_link', 'audio'] },
];

export const VERSIONS: readonly string[] = REVISIONS.map(({ version }) => version);

/** What the specification has a server assume when nothing names a version. */
export const ASSUMED_VERSION = '2025-03-26';

const BY_VERSION = new Map<unknown, Revision>(REVISIONS.map((revision) => [revision.version, revision]));

export function findRevision(version: unknown): Revision | undefined {
  return BY_VERSION.get(version);
}

/** For a version that has been checked. One that a hand-made call invents counts as the newest with sessions. */
export function revisionOf(version: string): Revision {
  return findRevision(version) ?? REVISIONS.find(({ sessions }) => sessions)!;
}

/** Whether a server with these `methods` has one in this revision. Every revision has those that extensions add. */
export function hasMethod(revision: Revision, methods: ReadonlySet<string> | undefined, method: string): boolean {
  return revision.methods.has(method) || (!!methods?.has(method) && !REVISIONS.some((it) => it.methods.has(method)));
}
