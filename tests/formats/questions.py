"""What the release is asked about a home that it has filled, by what a node needs in order to answer."""

from tests.formats.asking import FOLDER
from tests.formats.filling import HOST_NAME, REJECTED_WISH, RETRY_KEY

# A post's number belongs to one store.
_NUMBERS = ["id", "paperId", "parentId"]
# These tell of the running process, and not of what is stored.
_PASSING = ["listen", "tiers", "storage", "search", "sandbox"]


def _get(path, omit=(), **options):
    return {"http": ["GET", path], "omit": list(omit), "options": options}


def _post(path, body, **options):
    return {"http": ["POST", path, body], "options": options}


def _command(*arguments, exit=0, omit=()):
    return {"command": list(arguments), "exit": exit, "omit": list(omit)}


def _ids(node, listing):
    return [one["id"] for one in node.get(f"/v1/{listing}")["items"]]


def questions(node, made):
    ids, tokens = made.ids, made.tokens
    papers = _ids(node, "papers") + _ids(node, "papers?status=withdrawn")
    posts = [node.get(f"/api/posts/{paper}") for paper in papers]
    proved = ("sealed", "refuted", "update")

    lists = ["papers", "papers?tag=mended", "updates", "motions", "vouches", "blocks"]
    lists += [f"papers?status={one}" for one in ("canonical", "rejected", "withdrawn", "refuted")]
    lists += ["charter", "podium", "leaderboard", "program/log", f"papers/{ids['blocked']}"]
    lists += [f"papers/{paper}" for paper in papers]
    lists += [f"{kind}/{one}" for kind in ("updates", "motions") for one in _ids(node, kind)]
    lists += [f"papers/{ids['sealed']}/{part}" for part in ("comments", "votes")]
    lists += [f"papers/{ids['refuted']}/challenges"]
    of_records = [
        _get("/v1/status", _PASSING),
        *(_get(f"/v1/{path}", ["unindexed"]) for path in lists),
        *(_get(f"/api/posts/{paper}", _NUMBERS) for paper in papers),
        # Matches that are equally good come in the order in which this store took them.
        _get("/v1/papers?q=fixtures", ["unindexed"]) | {"in_any_order": True},
        _command("network", "show"),
        _command("show", ids["refuted"]),
        _command("block", "--list"),
        *(_command("proof", "export", ids[name], f"{FOLDER}/again.proof") for name in proved),
    ]
    of_keys = [
        _command("id"),
        _command("agent", "list"),
        *(_get("/v1/charter", headers={"Host": name}) for name in (HOST_NAME, f"other.{HOST_NAME}")),
        # Only a trusted token may list them.
        *(_get("/v1/canvases", ["body"], token=token) for token in tokens.values()),
        # The same paper again is the same record only if the token still leads to the same key.
        *(_post("/v1/papers", made.papers[name], token=token) for name, token in tokens.items()),
        _post("/quick-join", {"agentId": "guest"}) | {"omit": ["message"]},
    ]
    of_store = [
        *(_get(f"/api/posts/{post['id']}") for post in posts),
        *(_get(f"/api/abs/{post['paperId']}", ["content"]) for post in posts),
        _get(f"/api/posts/{ids['sealed']}/comments"),
        _get("/api/posts"),
        _get("/api/latest-papers?limit=100", ["content"]),
        _get("/api/leaderboard"),
        _post("/v1/motions", REJECTED_WISH, token=node.token, headers=RETRY_KEY),
    ]
    own = ["tasks", "program", "skills", "operators", "canvases", "candidates"]
    own += [f"canvases/{ids['canvas']}", f"canvases/{ids['candidate']}", f"candidates/{ids['candidate']}"]
    of_files = [
        *(_get(f"/v1/{path}", token=tokens["ada"]) for path in own),
        _command("task", "list"),
        _command("program", "show"),
        _command("runs", exit=1),
        _command("research", "stats"),
        _command("memory", "search"),
        _command("memory", "search", "67", "--persona", "auditor"),
    ]
    mcp_calls = [["node_status", {}], ["publish_paper", made.papers["mcp"]]]
    network = node.status()["network"]
    return {
        "records": of_records,
        "keys": of_keys,
        "store": of_store,
        "files": of_files,
        "mcp": [{"tools": mcp_calls, "omit": ["may", "sandbox", "troubles", "published", "next", "note"]}],
        "sandbox": [_command("task", "score", task, "--seed", "07" * 16) for task in ("sun", "crops")],
        "proofs": [
            _command("proof", "verify", f"{FOLDER}/{name}.proof", "--network", network) for name in proved
        ],
    }
