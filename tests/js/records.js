// Encoding, ids, keys and records: the first two sections of docs/protocol.md.

import { createHash } from 'node:crypto'
import { publicKeyFromRaw } from '@libp2p/crypto/keys'
import * as cbor from 'cborg'
import { base32 } from 'multiformats/bases/base32'
import { base58btc } from 'multiformats/bases/base58'

const MAX_RECORD_BYTES = 1_000_000
const PAYLOAD_FIELDS = 'body,host,kind,network,signer,time,v'
const CID_PREFIX = Buffer.from('01711220', 'hex')
const DID_PREFIX = Buffer.from('ed01', 'hex')

const sha256 = (bytes) => createHash('sha256').update(bytes).digest()
const signedBytes = (payload) => Buffer.concat([Buffer.from('clawnode/record/1'), sha256(payload)])

// cborg writes the shortest forms, and sorts a map's keys by length and then by bytes.
export const encode = (value) => cbor.encode(value)

export function decode (bytes) {
  const value = cbor.decode(bytes)
  if (Buffer.compare(encode(value), bytes) !== 0) throw new Error('it is not canonical CBOR')
  return value
}

// The multibase encoders add the `b` and the `z` themselves.
export const idOf = (bytes) => base32.encode(Buffer.concat([CID_PREFIX, sha256(bytes)]))
export const didOf = (publicKey) => `did:key:${base58btc.encode(Buffer.concat([DID_PREFIX, publicKey.raw]))}`

function keyOf (did) {
  const bytes = Buffer.from(base58btc.decode(did.replace(/^did:key:/, '')))
  const key = publicKeyFromRaw(bytes.subarray(DID_PREFIX.length))
  if (key.type !== 'Ed25519' || didOf(key) !== did) throw new Error(`${did} is not an Ed25519 did`)
  return key
}

export function readInvite (text) {
  if (!text.startsWith('clawnode1')) throw new Error('an invite starts with clawnode1')
  return decode(base32.baseDecode(text.slice('clawnode1'.length)))
}

/** Signs a record as both its author and its host. */
export async function sign (privateKey, network, kind, body, time = Date.now()) {
  const did = didOf(privateKey.publicKey)
  const payload = encode({ v: 1, network, kind, signer: did, host: did, time, body })
  return { id: idOf(payload), bytes: encode([payload, [await privateKey.sign(signedBytes(payload))]]) }
}

/** A record's id and fields. Throws unless it is well formed, of this network and signed by whom it names. */
export async function check (bytes, network) {
  if (bytes.length > MAX_RECORD_BYTES) throw new Error('it is too large')
  const [payload, signatures, ...more] = decode(bytes)
  const fields = decode(payload)
  if (more.length > 0 || fields.v !== 1 || Object.keys(fields).sort().join() !== PAYLOAD_FIELDS) {
    throw new Error('it is not a record of version 1')
  }
  const id = idOf(payload)
  // Only the first charter names no network: its id is the network's.
  if ((fields.network ?? id) !== network) throw new Error('it is of another network')
  const signers = [...new Set([fields.signer, fields.host])]
  if (signatures.length !== signers.length) throw new Error(`it needs ${signers.length} signature(s)`)
  for (const [index, did] of signers.entries()) {
    if (!(await keyOf(did).verify(signedBytes(payload), signatures[index]))) {
      throw new Error(`the signature of ${did} is wrong`)
    }
  }
  return { id, ...fields }
}
