const streams = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(share >= 0.0005 && share < 0.005 ? 1 : 0)}%`;
const swatch = (attributes, text) => make("span", {}, make("i", attributes), text);
const STATES = { first: "the baseline", stable: "no change", drift: "a change", recurring: "a return", too_small: "too few rows to judge", empty: "no rows", open: "not complete yet" };

function pair(label, first, second, fill = "", texts = [percent(first), percent(second)]) {
  const bar = (kind, share, style, text) => [
    make("div", { class: `bar ${kind}`, style: `width:${100 * share}%;${style}` }),
    make("small", {}, text),
  ];
  return make("div", { class: "pair" }, make("span", {}, label), ...bar("before", first, "", texts[0]), ...bar("after", second, fill, texts[1]));
}

function alarmCard(alarm) {
  return make("article", { class: "card", id: `window-${alarm.id}` },
    make("span", { class: `badge ${alarm.status}` }, alarm.like ? "return" : "change"),
    make("h3", {}, alarm.when),
    make("p", {}, alarm.like ? `Like ${alarm.like} again: ${alarm.summary}.` : `${alarm.summary}.`),
    ...(alarm.lasted > 1 ? [make("p", { class: "muted" }, `It showed in ${alarm.lasted} windows.`)] : []),
    ...alarm.changes.map((change) => pair(...change)),
    ...alarm.events.map((event) => make("p", { class: "muted" }, event)));
}

function groupCard(group, index, unit) {
  const fill = `background:${colour(index)}`, [first, last] = group.seen;
  return make("article", { class: "card" },
    make("h3", {}, make("i", { style: fill }), `Group ${group.id}: ${group.name}`),
    make("p", { class: "muted" }, `${group.rows.toLocaleString("en")} ${unit}, ${first === last ? first : `${first} to ${last}`}`),
    ...group.profile.map(([label, own, everyone]) => pair(label, everyone, own, fill)),
    ...group.examples.map((example) => make("p", { class: "muted" }, `For example: ${example}`)));
}

function drawCharts() {
  const stream = streams[byId("stream").selectedIndex];
  const hint = stream.step > 1 ? `Each bar shows the worst of ${stream.step} windows.` : "";
  byId("readout").textContent = hint;
  for (const [id, draw] of [["scores", scoreChart], ["shares", shareChart]]) {
    const { svg, span } = draw(stream, byId(id).clientWidth);
    const pointed = (event) => Math.floor((event.clientX - svg.getBoundingClientRect().left - LEFT) / span);
    svg.onpointermove = (event) => {
      const index = pointed(event), score = stream.score[index];
      if (score === undefined) return;
      const scored = score === null ? "" : `, ${score.toFixed(1)} times the alarm level`;
      const state = stream.mark[index] === "lasting" ? "still off" : STATES[stream.status[index]];
      byId("readout").textContent = `${stream.when[index]}: ${state}, ${stream.rows[index].toLocaleString("en")} ${stream.unit}${scored}.`;
    };
    svg.onclick = (event) => {
      const near = stream.alarms.find((alarm) => Math.abs(pointOf(stream, alarm.id) - pointed(event)) * span < 6);
      if (near) byId(`window-${near.id}`).scrollIntoView({ behavior: "smooth", block: "center" });
    };
    byId(id).replaceChildren(svg);
  }
}

function drawStream() {
  const stream = streams[byId("stream").selectedIndex], { alarms, groups } = stream;
  const hidden = stream.groupCount - groups.length;
  drawCharts();
  byId("groups-legend").replaceChildren(
    ...groups.map((group, index) => swatch({ style: `background:${colour(index)}` }, `${group.id}: ${group.name}`)),
    ...(hidden ? [swatch({ class: "stable" }, `${hidden} smaller group${hidden > 1 ? "s" : ""}`)] : []));
  const cut = alarms.length < stream.alarmCount ? [`The ${alarms.length} strongest of ${stream.alarmCount}.`] : [];
  const key = [swatch({ class: "before" }, "expected"), swatch({ class: "after" }, "seen")];
  byId("alarms-note").replaceChildren(...(stream.alarmCount ? [...key, ...cut] : ["Nothing."]));
  byId("alarms").replaceChildren(...[...alarms].sort((a, b) => a.id - b.id).map(alarmCard));
  byId("groups-note").replaceChildren(swatch({ class: "before" }, `share of all ${stream.unit}`), "In colour: the share within the group, in its busiest window.");
  byId("groups").replaceChildren(...groups.map((group, index) => groupCard(group, index, stream.unit)));
}

const changes = (count) => `${count || "no"} change${count > 1 ? "s" : ""}`;
byId("stream").append(...streams.map((stream) => make("option", {}, `${stream.name} (${changes(stream.alarmCount)})`)));
byId("stream").onchange = drawStream;
window.onresize = drawCharts;
drawStream();
