// The asking side of /clawnode/sync/1.

import { byteStream } from '@libp2p/utils'
import { check, decode, encode } from './records.js'

const MAX_REPLY_BYTES = 4 * 2 ** 20
const MAX_FETCH_IDS = 256
const REPLY_TIMEOUT_MS = 20_000

async function ask (stream, request) {
  const signal = AbortSignal.timeout(REPLY_TIMEOUT_MS)
  const body = encode(request)
  const prefix = Buffer.alloc(4)
  prefix.writeUInt32BE(body.length)
  await stream.write(Buffer.concat([prefix, body]), { signal })

  const length = (await stream.read({ bytes: 4, signal })).getUint32(0)
  if (length > MAX_REPLY_BYTES) throw new Error(`a reply of ${length} bytes is too large`)
  const reply = decode((await stream.read({ bytes: length, signal })).subarray())
  if (reply.type === 'refusal') throw new Error(`the peer refused: ${reply.reason}`)
  return reply
}

async function * fetchAll (stream, network, ids) {
  const wanted = [...ids]
  while (wanted.length > 0) {
    // A reply may cover only the first ids.
    const { records } = await ask(stream, { type: 'fetch', network, ids: wanted.slice(0, MAX_FETCH_IDS) })
    if (records.length === 0) throw new Error('the peer answered a fetch with nothing')
    for (const bytes of records) {
      const id = wanted.shift()
      if (bytes === null) continue
      const record = await check(bytes, network)
      if (record.id !== id) throw new Error(`asked for ${id}, the peer sent ${record.id}`)
      yield record
    }
  }
}

/** Every record in a peer's log, checked, in the log's order. */
export async function * pull (connection, network) {
  const raw = await connection.newStream('/clawnode/sync/1')
  const stream = byteStream(raw, { maxBufferSize: 2 * MAX_REPLY_BYTES })
  try {
    let page = { end: { position: 0, hash: new Uint8Array(32) } }
    do {
      page = await ask(stream, { type: 'list', network, after: page.end })
      yield * fetchAll(stream, network, page.ids)
    } while (page.end.position < page.length)
  } finally {
    await raw.close()
  }
}
