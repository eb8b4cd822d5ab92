// A client that has only ooctx's own .proto files, and so sends and receives JSON.
// Usage: node client.js HOST:PORT, against a store of shop.proto.
const path = require("node:path");
const { on } = require("node:events");
const { promisify } = require("node:util");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const definition = loader.loadSync("ooctx/v1/store.proto", {
  includeDirs: [path.join(__dirname, "../../../proto")],
  keepCase: true,
  longs: Number,
  enums: String,
  defaults: true,
});
const { StoreService } = grpc.loadPackageDefinition(definition).ooctx.v1;
const store = new StoreService(process.argv[2], grpc.credentials.createInsecure());

const metadata = new grpc.Metadata();
metadata.set("ooctx-format", "json");
metadata.set("ooctx-actor", "node");

const call = (method, request) =>
  promisify(store[method]).call(store, request, metadata, { deadline: Date.now() + 10_000 });
const json = (value) => ({ json: JSON.stringify(value) });

async function* rows(text, params) {
  let page_token = "";
  do {
    const page = await call("Query", { text, params: json(params), page_token });
    yield* page.rows.map((row) => JSON.parse(row.json));
    page_token = page.next_page_token;
  } while (page_token);
}

async function main() {
  const { header } = await call("Save", { entity: { type: "order", ...json({ id: "O-7", total: "19.90" }) } });
  await call("Transition", { token: "order:O-7", name: "pay", options: { request_id: "pay-O-7" } });

  try {
    await call("Transition", { token: "order:O-7", name: "pay" });
  } catch (error) {
    console.log(grpc.status[error.code], error.details);
  }

  const text = "MATCH (o:Order {status: $status}) RETURN o.id, o.total";
  for await (const row of rows(text, { status: "PAID" })) console.log(row);

  const watch = store.Watch({ since: header.revision, types: ["order"] }, metadata);
  for await (const [{ commit }] of on(watch, "data")) {
    if (!commit) continue;
    const [field] = commit.changes[0].fields;
    console.log(commit.actor, field.path, field.old.json, field.new.json);
    break;
  }
  watch.on("error", () => {}).cancel();
}

main().finally(() => store.close());
