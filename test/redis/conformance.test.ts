import { expect, test } from 'vitest';
import { expectConformance } from '../conformance/suite.js';
import { Wire } from '../http/wire.js';
import { startCluster } from './cluster.js';
import { startRedis } from './redis-server.js';

const redis = await startRedis();

test.each(['2025-11-25', '2026-07-28'])(
  'three processes behind a round-robin proxy pass the official suite for %s',
  async (revision) => {
    const { url, urls, told } = await startCluster(redis.url, { conformance: true });
    // The suite gives a subscription 800 ms, which on a busy machine is too short for a first connection to Redis.
    await Promise.all(urls.map((own) => new Wire(fetch, own).open()));
    await expectConformance(url, revision);
    expect(told).toEqual([]);
  },
  180_000,
);
