const problem = document.querySelector("[role=alert]");
const next = new URL(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
const enter = () => location.replace(next.origin === location.origin ? next.href : "/");

async function logIn(body) {
  const system = navigator.userAgent.match(/iPhone|iPad|Android|Windows|Macintosh|CrOS/)?.[0] ?? "Linux";
  const browser = ["Edg", "Firefox", "Chrome", "Safari"].find((name) => navigator.userAgent.includes(name));
  try {
    const response = await fetch("/api/login", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ ...body, name: `${browser ?? "Browser"} on ${system}` }),
    });
    if (response.ok) return enter();
    problem.textContent = (await response.json()).detail;
  } catch {
    problem.textContent = "AgentPark does not answer. Check that it is running, and try again.";
  }
}

function useCode() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return void (next.hash ||= location.hash);
  history.replaceState(null, "", location.pathname + location.search);
  logIn({ code });
}

document.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  logIn({ token: document.getElementById("token").value });
};
addEventListener("hashchange", useCode);
useCode();
