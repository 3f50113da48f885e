import { Subject } from 'rxjs';
import type { Definition as PublicDefinition } from '../definitions/any-definition.js';
import type { Announcement, McpOperator } from '../definitions/call.js';
import type { Callable, Definition, Kind } from '../definitions/definition.js';
import type { ResourceDefinition } from '../definitions/resource.js';
import { ignoreRejection } from '../protocol/eventually.js';
import { type Fields, isObject, quote, withoutUndefined } from '../protocol/json.js';
import { notification, type ServerNotification } from '../protocol/messages.js';
import type { ServerCapabilities } from '../protocol/types.js';
import { Catalog } from './lists/catalog.js';
import { sharedWatches } from './lists/watches.js';
import type { Served } from './methods/method.js';
import { methodTable } from './methods/table.js';
import type { McpServerOptions } from './options.js';
import { checkedVisible } from './visibility.js';

/**
 * Builds a server's catalogs and method table from its options. A list that is an Observable is subscribed here.
 * `show` puts a notification on `notifications$`.
 */
export function buildServed(
  options: McpServerOptions,
  services: Pick<Served, 'closed$' | 'report' | 'defer'>,
  show: (message: ServerNotification) => void,
): Served & { readonly announcements$: Subject<Announcement> } {
  const { name = 'mcp-rx', version = '0.0.0', title, description, websiteUrl, icons, extensions = [] } = options;
  const { maskErrors, cacheHint, visible } = options;
  const { closed$, report } = services;
  const announcements$ = new Subject<Announcement>();
  const catalog = <T extends Definition>(kind: Kind): Catalog<T> => {
    const lists = [options, ...extensions].map((holder) => holder[`${kind}s`]).filter((list) => list !== undefined);
    const changed = (): void => {
      const message = notification(`notifications/${kind}s/list_changed`);
      announcements$.next({ message });
      show(message);
    };
    return new Catalog(kind, lists, changed, report, closed$);
  };
  const catalogs = {
    tools: catalog<Callable>('tool'),
    prompts: catalog<Callable>('prompt'),
    resources: catalog<ResourceDefinition>('resource'),
  };
  const table = methodTable(options);
  return {
    ...services,
    ...catalogs,
    options,
    table,
    announcements$,
    maskErrors,
    methods: new Set(table.keys()),
    info: withoutUndefined({ name, version, title, description, websiteUrl, icons }),
    capabilities: capabilitiesOf(options, catalogs),
    // What one caller sees must not reach another through a shared cache.
    cacheHint: cacheHint && visible ? { ...cacheHint, cacheScope: 'private' } : cacheHint,
    visible: visible && checkedVisible(visible),
    watches: sharedWatches(catalogs.resources, show, report, closed$),
    operatorsOf: operatorsByDefinition(options),
  };
}

/** What follows from a server's lists, with its extensions' capabilities and then its own merged over that. */
function capabilitiesOf(options: McpServerOptions, catalogs: Pick<Served, `${Kind}s`>): ServerCapabilities {
  const { prompts, resources } = catalogs;
  const declared: Fields = { logging: {} };
  for (const [name, { lists, changes }] of Object.entries(catalogs)) {
    if (lists.length > 0) declared[name] = changes ? { listChanged: true } : {};
  }
  if (resources.mayHave(({ watch }) => watch))
    declared.resources = { ...(declared.resources as object), subscribe: true };
  if ([prompts, resources].some((catalog) => catalog.mayHave(({ complete }) => complete))) declared.completions = {};
  for (const { capabilities = {} } of [...(options.extensions ?? []), options]) {
    for (const [name, value] of Object.entries(withoutUndefined(capabilities))) {
      declared[name] = isObject(value) ? { ...(declared[name] as object), ...value } : value;
    }
  }
  return declared;
}

/** A definition's own operators, and outside them those of `operatorsFor`. If that fails, so does the call. */
function operatorsByDefinition({ operatorsFor }: McpServerOptions): Served['operatorsOf'] {
  const known = new WeakMap<Definition, readonly McpOperator[]>();
  return (definition) => {
    if (!operatorsFor) return definition.operators;
    if (!known.has(definition)) {
      const given: unknown = operatorsFor(definition as unknown as PublicDefinition);
      if (!Array.isArray(given) || given.some((operator) => typeof operator !== 'function')) {
        ignoreRejection(given);
        throw new TypeError(
          `operatorsFor gave ${quote(given)} for the ${definition.kind} ${quote(definition.name)}. It must give an ` +
            'array of operators at once, which may be empty.',
        );
      }
      known.set(definition, [...definition.operators, ...(given as McpOperator[])]);
    }
    return known.get(definition)!;
  };
}
