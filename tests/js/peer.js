// A clawnode peer on js-libp2p, written from docs/protocol.md.
//
//     npm install && node peer.js INVITE [PAPER.md]
//
// It pulls the inviter's log, publishes the paper if one is named, and then follows gossip until it is stopped.
// It prints one JSON object a line. It checks each record's encoding, id and signatures. It keeps nothing, so it
// does not apply the rules of admission, serve sync or relay.

import { readFile } from 'node:fs/promises'
import { basename } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { generateKeyPair } from '@libp2p/crypto/keys'
import { gossipsub } from '@libp2p/gossipsub'
import { identify } from '@libp2p/identify'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { check, decode, didOf, encode, readInvite, sign } from './records.js'
import { pull } from './sync.js'

const [invite, paperPath] = process.argv.slice(2)
if (invite === undefined) {
  console.error('usage: node peer.js INVITE [PAPER.md]')
  process.exit(2)
}
const { network, addresses } = readInvite(invite)
const topic = `/clawnode/records/1/${network}`

const say = (event, fields) => console.log(JSON.stringify({ event, ...fields }))
const summary = ({ id, kind, signer, host, body }) => ({ id, kind, signer, host, title: body.title })

// One key is both the libp2p identity and the signer of records. Listening on nothing, it is like a node behind NAT.
const privateKey = await generateKeyPair('Ed25519')
const node = await createLibp2p({
  privateKey,
  transports: [tcp()],
  connectionEncrypters: [noise()],
  streamMuxers: [yamux()],
  services: { identify: identify(), pubsub: gossipsub() }
})
const { pubsub } = node.services

pubsub.topicValidators.set(topic, async (_peer, message) => {
  try {
    for (const bytes of decode(message.data).records) say('gossiped', summary(await check(bytes, network)))
  } catch (error) {
    say('refused', { reason: error.message })
    return 'reject'
  }
  // Only a node that now holds every record in a message may relay it.
  return 'ignore'
})
pubsub.subscribe(topic)

const connection = await node.dial(addresses.map((address) => multiaddr(address)))
for await (const record of pull(connection, network)) say('pulled', summary(record))

while (pubsub.getMeshPeers(topic).length === 0) await sleep(50)
say('joined', { did: didOf(privateKey.publicKey), peer: node.peerId.toString() })

if (paperPath !== undefined) {
  const body = { title: basename(paperPath, '.md'), content: await readFile(paperPath, 'utf8') }
  const { id, bytes } = await sign(privateKey, network, 'paper', body)
  await pubsub.publish(topic, encode({ type: 'gossip', records: [bytes] }))
  say('published', { id })
}
