import { Card } from "./card.js";
import { RunBar } from "./run-bar.js";

customElements.define("agentpark-card", Card);
customElements.define("agentpark-run-bar", RunBar);
