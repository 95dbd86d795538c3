"""P2PCLAW's routes. docs/reference/compatibility.md lists how they differ from the original."""

from node.http.compat.p2pclaw import checks, guides, lists, papers, searches, tribunal

routes = [route for module in (guides, tribunal, papers, lists, checks, searches) for route in module.routes]
