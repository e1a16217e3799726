// The API's reference, drawn from its OpenAPI description.

import { request, url } from "../api.js";
import { field, fill, form, h, heading } from "../dom.js";

const CHARACTERS_SHOWN = 20000;

export async function render(page) {
  page.title("API");
  const spec = await (await request("/openapi.json", { signal: page.signal })).json();
  const operations = Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })));
  return h(".stack.narrow", {},
    heading("JSON API", spec.info.description, h("a.button", { href: "/openapi.json", target: "_blank" }, "OpenAPI description")),
    [...Map.groupBy(operations, (each) => each.tags[0])].map(([tag, group]) =>
      h("section.stack", {}, h("h2", {}, tag), h(".operations", {}, group.map((each) => operation(each, spec.components.schemas))))));
}

/** A schema, written like a type. */
function typeOf(schema, schemas, indent = "") {
  const inner = (each, deeper = "") => typeOf(each, schemas, indent + deeper);
  if (schema.$ref) return inner(schemas[schema.$ref.split("/").at(-1)]);
  if (schema.anyOf) return schema.anyOf.map((each) => inner(each)).join(" | ");
  if (schema.enum) return schema.enum.map((each) => JSON.stringify(each)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map((each) => inner(each)).join(", ")}]`;
  if (schema.items) return `[${inner(schema.items)}, …]`;
  if (typeof schema.additionalProperties === "object") return `{ name: ${inner(schema.additionalProperties)} }`;
  if (!schema.properties) return schema.format ?? schema.type ?? "any";
  const lines = Object.entries(schema.properties).map(([name, each]) => `${indent}  ${name}${schema.required?.includes(name) ? "" : "?"}: ${inner(each, "  ")}\n`);
  return `{\n${lines.join("")}${indent}}`;
}

function operation({ path, method, description, parameters = [], requestBody, responses }, schemas) {
  const shape = (title, holder) => {
    const schema = holder?.content?.["application/json"]?.schema ?? {};
    return Object.keys(schema).length > 0 && [h("h3", {}, title), h("pre", { tabindex: 0 }, typeOf(schema, schemas))];
  };
  const output = h("div");
  async function tryIt({ body, ...values }) {
    const filled = path.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(values[name]));
    const inQuery = Object.entries(values).filter(([name]) => !path.includes(`{${name}}`));
    const response = await request(url(filled, Object.fromEntries(inQuery)), { method, body, headers: { "Content-Type": "application/json" } });
    const [type, content] = [response.headers.get("content-type") ?? "", await response.blob()];
    const text = /json|text/.test(type) && content.size ? await content.text() : `${content.size} bytes`;
    const tidy = type.includes("json") && content.size ? JSON.stringify(JSON.parse(text), null, 2) : text;
    fill(output, h("pre", { tabindex: 0 }, `${response.status} ${type}\n\n${tidy.slice(0, CHARACTERS_SHOWN)}${tidy.length > CHARACTERS_SHOWN ? "\n…" : ""}`));
  }
  const fields = parameters.map(({ name, required, schema }) =>
    field(`${name}${required ? " *" : ""}`, h("input", { name, required: Boolean(required), placeholder: `${schema.default || typeOf(schema, schemas)}` })));
  return h("details", {},
    h("summary", {}, h("b.method", { "data-method": method }, method), h("code", {}, path), h("span.muted", {}, description?.split(/(?<=\.)\s/)[0].replaceAll("`", ""))),
    h(".stack", {}, description && h("p", {}, description.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part))),
      shape("Body", requestBody), shape("Answer", responses["200"]),
      (method !== "POST" || requestBody) && form(tryIt, h(".fields", {}, fields), requestBody && field("Body", h("textarea.editor", { name: "body", rows: 4 })),
        h(".row", {}, h("button.primary", {}, "Send"))),
      output));
}
