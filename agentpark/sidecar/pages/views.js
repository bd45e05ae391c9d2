// Every view of the shell. A view's module is loaded when it is first shown, and its default export is
//   async ({ params, query, signal }) => element
// `signal` aborts when the person leaves. The first path that matches wins, and `:name` takes one segment.
//   nav: a link in the main navigation, with `icon`     tab: a tab under a graph's title
//   wide: its link is left out on phones                css: a style sheet that it needs
export const VIEWS = [
  { path: "/", title: "Graphs", nav: true, icon: "graph", load: () => import("./views/home.js") },
  { path: "/graphs/:graph", tab: "Nodes", load: () => import("./views/graph.js") },
  { path: "/graphs/:graph/canvas", tab: "Canvas", css: "canvas/canvas.css", load: () => import("./canvas/view.js") },
  { path: "/graphs/:graph/nodes/:node/:pane", load: () => import("./views/node.js") },
  { path: "/graphs/:graph/nodes/:node", load: () => import("./views/node.js") },
  { path: "/graphs/:graph/runs", tab: "Runs", css: "inspector/inspector.css", load: () => import("./inspector/runs.js") },
  { path: "/runs", title: "Runs", nav: true, icon: "queued", css: "inspector/inspector.css", load: () => import("./inspector/runs.js") },
  { path: "/runs/-/charts", title: "Cost and failures", css: "inspector/inspector.css", load: () => import("./inspector/charts.js") },
  { path: "/runs/:run", title: "Run", css: "inspector/inspector.css", load: () => import("./inspector/run.js") },
  { path: "/runs/:run/compare/:other", title: "Compare runs", css: "inspector/inspector.css", load: () => import("./inspector/compare.js") },
  { path: "/inbox", title: "Inbox", nav: true, icon: "inbox", load: () => import("./views/inbox.js") },
  { path: "/apps", title: "Apps", nav: true, icon: "apps", load: () => import("./views/apps.js") },
  { path: "/library", title: "Library", nav: true, wide: true, icon: "save", css: "library/library.css", load: () => import("./library/index.js") },
  { path: "/files", title: "Files", nav: true, wide: true, icon: "folder", load: () => import("./views/files.js") },
  { path: "/memory", title: "Memory", nav: true, wide: true, icon: "search", load: () => import("./views/memory.js") },
  { path: "/pcs", title: "PCs", load: () => import("./views/pcs.js") },
  { path: "/welcome", title: "Welcome", load: () => import("./views/welcome.js") },
  { path: "/settings/:section", title: "Settings", load: () => import("./views/settings.js") },
  { path: "/settings", title: "Settings", load: () => import("./views/settings.js") },
];
