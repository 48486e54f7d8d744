import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isListed, isPublic } from '../../../src/infra/network/guard.js';

test('tells public addresses from all others', () => {
  const open = ['1.1.1.1', '172.32.0.1', '100.128.0.1', '2606:4700::1111', '::ffff:8.8.8.8', '64:ff9b::808:808'];
  const closed = `0.0.0.0 10.0.0.1 100.100.100.200 127.0.0.1 169.254.169.254 168.63.129.16 172.16.0.1 192.0.0.192
    192.168.1.1 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::7f00:1 fe80::1 fe80::1%eth0 fec0::1
    fd00:ec2::254 ff02::1 2002:7f00:1:: 2001::1 2001:db8::1 64:ff9b:1::1 ::ffff:0:a00:1 localhost`.split(/\s+/);
  expect(open.filter((address) => !isPublic(address))).toEqual([]);
  expect(closed.filter(isPublic)).toEqual([]);
});

test('an IPv4 address is judged the same when IPv6 wraps it', () => {
  fc.assert(
    fc.property(fc.ipV4(), (ip) => {
      expect([isPublic(`::ffff:${ip}`), isPublic(`64:ff9b::${ip}`)]).toEqual([isPublic(ip), isPublic(ip)]);
    }),
    { seed: 1 },
  );
});

test('allowHosts matches whole hosts, with or without a port', () => {
  const hosts = ['wiki.lan', 'localhost:3000', '[::1]:8080'];
  expect([isListed('WIKI.lan', 443, hosts), isListed('localhost', 3000, hosts), isListed('::1', 8080, hosts)]).toEqual([
    true,
    true,
    true,
  ]);
  expect([isListed('a.wiki.lan', 80, hosts), isListed('localhost', 22, hosts), isListed('::1', 80, hosts)]).toEqual([
    false,
    false,
    false,
  ]);
});
