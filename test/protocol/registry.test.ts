import { expect, test } from 'vitest';
import { Registry } from '../../src/protocol/registry.js';

test('it keeps insertion order, and skips a value that is removed during iteration', () => {
  const registry = new Registry();
  const remove = ['a', 'b', 'a', 'c'].map((value) => registry.add(value));
  const seen = [];
  for (const value of registry) {
    seen.push(value);
    remove[1]();
  }
  expect([seen, registry.size]).toEqual([['a', 'a', 'c'], 3]);
});

test('removing a value leaves the one that has replaced it', () => {
  const registry = new Registry();
  const [removeFirst, removeSecond] = [registry.add('first', 1), registry.add('second', 1)];
  removeFirst();
  expect([registry.get(1), registry.get('1'), ...registry]).toEqual(['second', undefined, 'second']);
  removeSecond();
  expect([registry.get(1), registry.size]).toEqual([undefined, 0]);
});
