// /openapi.json, as a page.

import { request } from "./api.js";
import { byId, element } from "./dom.js";

const { paths } = await request("/openapi.json");
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description, parameters = [] }] of Object.entries(methods)) {
    const terms = parameters.flatMap((one) => [element("dt", {}, one.name), element("dd", {}, one.description ?? "")]);
    const title = element("h2", {}, `${method.toUpperCase()} ${path}`);
    byId("routes").append(element("section", {}, title, element("p", {}, description), element("dl", {}, ...terms)));
  }
}
