// Holds records.js to docs/vectors.json, and shows that its check can fail.

import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { generateKeyPairFromSeed } from '@libp2p/crypto/keys'
import { check, didOf, readInvite, sign } from './records.js'

const vectors = JSON.parse(readFileSync(new URL('../../docs/vectors.json', import.meta.url)))
const [charter] = vectors.records
const bytesOf = (vector) => Buffer.from(vector.record, 'hex')

test('the known key signs the known charter, byte for byte', async () => {
  const key = await generateKeyPairFromSeed('Ed25519', Buffer.from(vectors.node.seed, 'hex'))
  assert.equal(didOf(key.publicKey), vectors.node.did)
  const { bytes } = await sign(key, null, 'charter', charter.payload.body, charter.payload.time)
  assert.equal(Buffer.from(bytes).toString('hex'), charter.record)
})

test('every known record has its known id', async () => {
  for (const vector of vectors.records) assert.equal((await check(bytesOf(vector), charter.id)).id, vector.id)
})

test('the known invite is read', () => {
  assert.deepEqual(readInvite(vectors.invite.text), vectors.invite.fields)
})

test('a record with any one byte changed is refused', async () => {
  const paper = bytesOf(vectors.records.find((vector) => vector.payload.kind === 'paper'))
  for (const index of paper.keys()) {
    const changed = Buffer.from(paper)
    changed[index] ^= 1
    await assert.rejects(check(changed, charter.id), `byte ${index}`)
  }
})
