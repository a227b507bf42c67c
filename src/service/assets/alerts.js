// How an alert is shown: what happened, in whose run, who was told and who was not.
import { actions } from "./actions.js";
import { request } from "./api.js";
import { element } from "./dom.js";
import { runLink, whose } from "./runs.js";
import { badge, moment } from "./widgets.js";

/** @typedef {import("./types.js").Alert} Alert */

/** @param {import("./types.js").Delivery} delivery */
function deliveryLine({ contact, channel, delivered, error, standing_by: isStandingBy }) {
  if (delivered) return element("small", `Delivered to ${contact} (${channel})`);
  if (isStandingBy) return element("small", `${contact} (${channel}) is told if nobody acknowledges it in time`);
  return element("p.trouble", `Not delivered to ${contact} (${channel}): ${error || "no attempt has ended yet"}`);
}

/** @param {Alert} alert */
function alertItem(alert) {
  const work = async () => {
    const { acknowledged_by: by } = await request("POST", `/v1/alerts/${encodeURIComponent(alert.id)}/acknowledge`);
    return `Acknowledged by ${by}`;
  };
  const choice = { label: "Acknowledge", work, failure: "Not acknowledged", primary: !alert.test };
  return element("li.item", { "data-key": alert.id },
    element("div",
      element("p", badge(alert.acknowledged || alert.test ? "plain" : "alarm", alert.cause), " ", alert.summary),
      element("small", moment(alert.time), alert.run && [" in run ", runLink(alert.run), ` of ${whose(alert)}`]),
      alert.deliveries.filter((delivery) => !(delivery.standing_by && alert.acknowledged)).map(deliveryLine),
      alert.deliveries.length === 0 && element("p.trouble", "Not delivered to anybody: the config has no [[alert]]")),
    alert.acknowledged
      ? element("div.actions", { tabindex: "-1", "data-key": `alert ${alert.id}` },
                element("p.outcome", { role: "status" }, `Acknowledged by ${alert.acknowledged_by}`))
      : actions(`alert ${alert.id}`, alert, [choice]));
}

/** @param {Alert[]} alerts */
export function alertList(alerts) {
  return element("ul", alerts.toSorted((a, b) => (b.time + b.id).localeCompare(a.time + a.id)).map(alertItem));
}
