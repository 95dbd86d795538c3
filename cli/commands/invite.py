import typer

from cli.client import START_WAIT_S, Client, url_of
from cli.output import Failure, complain, say


def invite(context: typer.Context) -> None:
    """Print an invite: the network's id, and addresses at which to find it."""
    from node.founding import read_network
    from protocol.invite import Invite

    known = read_network(context.obj)
    try:
        found = Client(
            context.obj, url=url_of(context.obj, 0 if known and known.addresses else START_WAIT_S)
        ).get("status")
    except Failure:
        if known is None or not known.addresses:
            raise
        return say(known.as_text())
    own = found["announce"] or [
        one for one in found["listen"] if not one.startswith(("/ip4/0.0.0.0/", "/ip6/::/"))
    ]
    addresses = list(dict.fromkeys([*own, *(known.addresses if known else [])]))
    if not addresses:
        raise Failure(
            f"this node does not know where others reach it. Set p2p.announce in {context.obj.config}"
        )
    if all(address.startswith(("/ip4/127.", "/ip6/::1/")) for address in addresses):
        complain(f"this invite works on this machine only. For others, set p2p.host in {context.obj.config}")
    charter = found["charter"] or found["network"]
    return say(Invite(network=found["network"], charter=charter, addresses=addresses).as_text())
