// Chat accounts: logging in, and who may write to them.
import { api, post, remove } from "./api.js";
import { h, moment, notice, refusal, sync } from "./kit.js";
import { href } from "./router.js";
import { ask, button, chip, confirm, copy, dialog, field, form, input, refreshing, row, select, toast } from "./ui.js";

const KINDS = { weixin: "Weixin", telegram: "Telegram", slack: "Slack" };
const LOOK_MS = 700;

const titleOf = (account) => KINDS[account] ?? account;
const pause = () => new Promise((resolve) => setTimeout(resolve, LOOK_MS));
const qrCode = (src) => h("img.qr", { src, alt: "QR code to scan" });
const sentence = (text) => h("p", { role: "status" }, text);

async function logIn(account) {
  const query = { account }, body = h("div.stack");
  const question = ([label, secret]) => {
    const answer = input("text", { type: secret ? "password" : "text", required: true });
    requestAnimationFrame(() => answer.focus());
    return form(field(label, answer, secret && "It is stored on the PC, and never shown again."), "Continue", (values) => post("/channels/login/answer", values, { query }));
  };
  let login = await post("/channels/login", {}, { query }), isOpen = true;
  async function watch(close) {
    while (isOpen && login.state !== "done") {
      const isFailed = login.state === "failed";
      sync(body, [
        login.qr && ["qr", qrCode, login.qr],
        (login.text || !login.question) && ["text", isFailed ? refusal : sentence, login.text || "One moment…"],
        login.question && ["question", question, [login.question, login.secret]],
      ]);
      if (isFailed) return;
      await pause();
      // The phone may have left for the app that confirms the login.
      login = await api("/channels/login", { query }).catch((error) => (error.isOffline ? login : { state: "failed", text: error.message }));
    }
    close();
  }
  await dialog(`Log in to ${titleOf(account)}`, (close) => (watch(close), body));
  isOpen = false;
  if (login.state === "running") await remove("/channels/login", { query });
  if (login.state === "done") toast(`Logged in to ${titleOf(account)}`);
}

async function pair(account, sender = "") {
  const fields = [
    field("Sender's id", input("sender", { value: sender, placeholder: "Optional" }), "Leave it empty to get a code, which they send to the bot."),
    field("They may", select("approver", [["", "Start runs"], ["yes", "Start runs, and answer your approvals"]])),
  ];
  let code;
  await ask("Pair a sender", fields, "Pair", async ({ sender, approver }) => {
    code = await post("/channels/senders", { sender: sender.trim() || null, approver: !!approver }, { query: { account } });
  });
  if (!code?.message) return;
  await dialog("Send this to the bot", () => h("div.stack", null,
    h("pre", null, code.message),
    h("p.hint", null, `It pairs whoever sends it first, until ${moment(code.expires)}. A started graph has to be listening.`),
    h("div.actions", null, button("Copy", () => copy(code.message), { icon: "copy" }))));
}

function accountBox({ account, logged_in: isIn, receives, label, error, senders = [], refused, receivers = [] }, again) {
  const query = { account }, title = titleOf(account);
  const logOut = () => confirm(`Log out of ${title}?`, "Nothing is sent or received until you log in again.", "Log out", () => post("/channels/logout", {}, { query }).then(again));
  const unpair = (sender) => confirm(`Unpair ${sender}?`, "Their messages start no more runs.", "Unpair", () => remove("/channels/senders", { query: { account, sender } }).then(again));
  return h("section.list", { "aria-label": title },
    row(title, error || label, isIn && chip(error ? "failing" : "logged in", error ? "failed" : "done"),
      isIn && receives && button("Pair a sender", () => pair(account).then(again), { icon: "plus" }),
      (!isIn || error) && button("Log in", () => logIn(account).then(again)),
      isIn && button("Log out", logOut)),
    receivers.map(({ graph, node }) => row(h("a", { href: href`/graphs/${graph}` }, `${graph} / ${node}`), "Listens to this account.")),
    senders.map(({ id, approver }) =>
      row(h("code", null, id), approver ? "May start runs and answer approvals." : "May start runs.", button("Unpair", () => unpair(id), { name: `Unpair ${id}` }))),
    refused && row(h("code", null, refused), "Wrote to the bot, and is not paired.", button("Pair", () => pair(account, refused).then(again), { name: `Pair ${refused}` })));
}

export const channelList = () =>
  refreshing(async (again) => {
    const { channels, unsent } = await api("/channels");
    const accounts = Object.fromEntries([...Object.keys(KINDS).map((account) => ({ account })), ...channels].map((each) => [each.account, each]));
    return [
      h("div.bar-row", null, h("p.hint.titles", null, "Accounts for chat bots and notifications. Only paired senders start runs."), button("Refresh", again, { icon: "stale", bare: true })),
      ...Object.values(accounts).map((each) => accountBox(each, again)),
      ...unsent.filter(({ error }) => error).slice(0, 5).map(({ to, error }) => notice(`Not yet sent to ${to}: ${error}`)),
    ];
  });
