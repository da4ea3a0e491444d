// Ordinary calls through a client generated from /openapi.json. Arguments: the base URL and the API key.
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.d.ts";

const [baseUrl, apiKey] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { "X-API-Key": apiKey } });

function getData<Data>(result: { data?: Data; error?: unknown }): Data {
  assert.ok(result.data !== undefined, JSON.stringify(result.error));
  return result.data;
}

for (const item_id of ["tea", "coffee"]) {
  const item = getData(await client.PUT("/items/{item_id}", { params: { path: { item_id } }, body: { title: item_id } }));
  assert.equal(item.hidden, false);
}
getData(await client.PATCH("/items/{item_id}", { params: { path: { item_id: "tea" } }, body: { categories: ["drink"] } }));

const review = getData(await client.POST("/reviews", { body: { user_id: "u1", item_id: "tea", text: "非常好喝" } }));
const polarity: "positive" | "negative" | "neutral" | "unknown" = review.sentiment.polarity;
assert.equal(polarity, "positive");

const batch = getData(await client.POST("/reviews/batch", { body: [{ user_id: 2, item_id: "coffee", rating: 5 }] }));
assert.equal(batch.created, 1);

const sentiment = getData(await client.POST("/sentiment", { body: { texts: ["Broke after a week"] } }));
assert.equal(sentiment.results[0].polarity, "negative");

const request: components["schemas"]["RecommendationRequest"] = { liked: ["tea"] };
const visitorList = getData(await client.POST("/recommendations", { body: request }));
assert.ok(visitorList.items.every((item) => item.item_id !== "tea"));

const params = { path: { user_id: "u1" }, query: { n: 3, exclude: ["other"] } };
assert.equal(getData(await client.GET("/users/{user_id}/recommendations", { params })).user_id, "u1");

assert.equal(getData(await client.POST("/moderation", { body: { review_ids: [review.id] } })).reviews, 1);

const missing = await client.GET("/items/{item_id}", { params: { path: { item_id: "missing" } } });
assert.equal(missing.response.status, 404);

// @ts-expect-error `method` is an enum.
const invalid = await client.POST("/recommendations", { body: { method: "random" } });
assert.equal(invalid.response.status, 422);
