// Keeps the pages' own files, so that the app opens while the PC is away and reconnects by itself.
// The network always comes first. API data, files, apps and the editor never pass through here.
const CACHE = "pages";
const OWN_FILE = /^\/((views\/)?[\w-]+\.(js|css|svg|png))?$/;
const FIRST_PAGE = ["kit.css", "app.css", "views.css", "icon.svg", "kit.js", "main.js", "api.js", "park.js", "router.js", "theme.js", "ui.js", "views.js", "graphs.js", "providers.js", "views/home.js"];

addEventListener("install", (event) => {
  skipWaiting();
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(["/", ...FIRST_PAGE.map((name) => `/${name}`)])));
});
addEventListener("activate", (event) => event.waitUntil(clients.claim()));

async function fresh(request, path) {
  const cache = await caches.open(CACHE);
  try {
    const response = await fetch(request);
    if (response.ok && !response.redirected) await cache.put(path, response.clone());
    return response;
  } catch {
    return (await cache.match(path, { ignoreVary: true })) ?? Response.error();
  }
}

addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const isOwn = origin === location.origin && OWN_FILE.test(pathname);
  if (isOwn && event.request.method === "GET") event.respondWith(fresh(event.request, pathname));
});
