// Fills the operator's pages, keeps them current and sends their forms. `mendChildren` and `say` are live.js's.
// The token is in localStorage, which belongs to this port alone. A cookie would go to every port of the host.
const TOKEN = "session";
const ACTIVE_GAP_MS = 1000;
const IDLE_GAP_MS = 5000;
const WAIT_MS = 30000;
const NO_ANSWER = "the node does not answer. A run that it had begun goes on when it starts again";

const root = document.getElementById("research");
const problem = document.getElementById("problem");
let timer = null;
let latest = 0;

function complain(words) {
  problem.textContent = words && `${words}.`;
  problem.hidden = !words;
}

function ask(address, { headers, ...options }) {
  const token = localStorage.getItem(TOKEN);
  return fetch(address, {
    ...options,
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
    cache: "no-store",
    signal: AbortSignal.timeout(WAIT_MS),
  });
}

async function call(method, address, fields) {
  const body = method === "POST" ? JSON.stringify(fields) : undefined;
  const reply = await ask(address, { method, body, headers: { "Content-Type": "application/json" } }).catch(() => {
    throw new Error("the node did not answer. Try again when it runs");
  });
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply;
}

async function update() {
  clearTimeout(timer);
  const own = ++latest;
  let gap = ACTIVE_GAP_MS;
  try {
    const reply = await ask(location.pathname + location.search, { headers: { Accept: "text/html", "Live-Refresh": "1" } });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (own !== latest) return;
    mendChildren(root, page.getElementById("research") ?? page.getElementById("main"));
    document.title = page.title;
    if (problem.textContent.startsWith(NO_ANSWER)) complain("");
    const isOver = [400, 401, 404].includes(reply.status) || root.querySelector("[data-final]");
    say(isOver ? "" : "Live");
    if (isOver) return;
    if (!root.querySelector("[data-active]")) gap = IDLE_GAP_MS;
  } catch {
    if (own !== latest) return;
    say("Not live: trying again");
    complain(NO_ANSWER);
  }
  timer = setTimeout(() => document.hidden || update(), gap);
}

async function signIn(link) {
  const reply = await call("POST", "/v1/sessions", { code: link.trim().split("#").pop() });
  localStorage.setItem(TOKEN, (await reply.json()).token);
  if (location.pathname === "/sign-in") history.replaceState(null, "", "/research");
  await update();
  // The frame was made for a stranger, and lacks the link to this page.
  location.reload();
}

function fieldsOf(form) {
  const valueOf = (one) => ({ checkbox: one.checked, number: one.valueAsNumber })[one.type] ?? one.value;
  return Object.fromEntries([...form.elements].filter((one) => one.name && one.value).map((one) => [one.name, valueOf(one)]));
}

async function send(form) {
  if (form.dataset.call === "sign in") return signIn(form.elements.link.value);
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const reply = await call(...form.dataset.call.split(" "), fieldsOf(form));
  if (form.dataset.file) {
    // As bytes of no type, so that nothing shows it as a page of this origin.
    const href = URL.createObjectURL(new Blob([await reply.blob()], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: form.dataset.file }).click();
    setTimeout(() => URL.revokeObjectURL(href), WAIT_MS);
  } else if (form.id === "new") location.assign(`/research/${(await reply.json()).id}`);
  else if (form.id === "forget") location.replace("/research");
  else await update();
}

function showFailure(error) {
  complain(error.message);
  problem.scrollIntoView({ block: "nearest" });
}

function begin() {
  if (location.pathname !== "/sign-in") return root.querySelector("#sign-in") && !localStorage.getItem(TOKEN) ? null : update();
  const link = location.hash;
  history.replaceState(null, "", location.pathname);
  if (link) signIn(link).catch(showFailure);
}

root.addEventListener("submit", (event) => {
  if (!event.target.dataset.call) return;
  event.preventDefault();
  complain("");
  send(event.target).catch(showFailure);
});
document.addEventListener("visibilitychange", () => document.hidden || begin());
window.addEventListener("hashchange", () => location.pathname === "/sign-in" && begin());
begin();
