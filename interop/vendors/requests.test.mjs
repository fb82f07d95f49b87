// What Cairn sends must be what the vendors' SDKs would let a program send: each recorded body is compiled as a
// literal of the SDK's request type, so that an unknown field is an error too.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cliCase, peer } from "../compat/support.mjs";
import { strictModel } from "./support.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const PROTOCOLS = {
  chat: {
    npm: "@ai-sdk/openai-compatible",
    model: "m",
    // `reasoning_content` is the compatible servers' extension, and goes back only to one that sent it.
    type: `import type OpenAI from "openai";
      type Assistant = OpenAI.ChatCompletionAssistantMessageParam & { reasoning_content?: string };
      type Body = Omit<OpenAI.ChatCompletionCreateParamsStreaming, "messages"> & { messages: (OpenAI.ChatCompletionMessageParam | Assistant)[] };`,
  },
  responses: {
    npm: "@ai-sdk/openai",
    model: "gpt-5",
    type: 'import type OpenAI from "openai"; type Body = OpenAI.Responses.ResponseCreateParamsStreaming;',
  },
  anthropic: {
    npm: "@ai-sdk/anthropic",
    model: "claude-sonnet-4-5",
    // Cairn asks for version 2023-06-01 of the API. The SDK's types are for a later one, which has no `temperature`.
    type: `import type Anthropic from "@anthropic-ai/sdk";
      type Body = Anthropic.MessageCreateParamsStreaming & { temperature?: number };`,
  },
  gemini: {
    npm: "@ai-sdk/google",
    model: "gemini-3-pro",
    // The SDK has types for the parts of a body but not for the whole, and its enums stand for their strings.
    type: `import type { Content, GenerationConfig, Tool, ToolConfig } from "@google/genai";
      type Wire<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;
      type Body = Wire<{ contents: Content[]; systemInstruction?: Content; tools?: Tool[]; toolConfig?: ToolConfig; generationConfig?: GenerationConfig }>;`,
  },
  converse: {
    npm: "@ai-sdk/amazon-bedrock",
    model: "anthropic.claude-sonnet-4-5",
    // The model is in the path, and bytes travel as base64.
    type: `import type { ConverseStreamRequest } from "@aws-sdk/client-bedrock-runtime";
      type FreeJson = "json" | "input" | "additionalModelRequestFields";
      type Wire<T> = T extends Uint8Array ? string : T extends object ? { [K in keyof T]: K extends FreeJson ? T[K] : Wire<T[K]> } : T;
      type Body = Wire<Omit<ConverseStreamRequest, "modelId">>;`,
  },
};

function compile(world, type, bodies) {
  const literals = bodies.map((body, n) => `export const body${n}: Body = ${JSON.stringify(body, null, 1)};`);
  writeFileSync(join(world.root, "bodies.mts"), [type, ...literals].join("\n"));
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  return spawnSync(peer(".bin/tsc"), [...flags, "bodies.mts"], { cwd: world.root, encoding: "utf8" });
}

for (const [protocol, { npm, model, type }] of Object.entries(PROTOCOLS)) {
  cliCase(`vendors: requests over ${protocol} agree with the SDK's types`, {}, async ({ t, world, cli }) => {
    const options = { baseURL: `${await strictModel(t)}/v1`, apiKey: "key", region: "us-east-1" };
    const abilities = { reasoning: true, attachment: true, modalities: { input: ["text", "image"], output: ["text"] } };
    const models = { [model]: { ...abilities, limit: { context: 200_000, output: 64_000 } } };
    const name = `strict/${model}`;
    const config = {
      model: name,
      small_model: name,
      enabled_providers: ["strict"],
      provider: { strict: { npm, options, models } },
    };
    world.write("opencode.json", JSON.stringify(config));
    world.write("pixel.png", Buffer.from(PIXEL, "base64"));
    world.write("b.txt", "Some text");

    const folder = join(world.root, "recording");
    assert.match(await cli(["run", "--record", folder, "--variant", "high", "go", "--file", "pixel.png"]), /Done\./);
    const recorded = readdirSync(folder).filter((file) => file.includes("request"));
    const bodies = recorded.map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")));
    assert.ok(
      bodies.some((body) => /Reading both/.test(JSON.stringify(body))),
      "a request holds a whole step",
    );

    symlinkSync(peer(""), join(world.root, "node_modules"));
    const { status, stdout } = compile(world, type, bodies);
    assert.equal(status, 0, stdout);
    assert.match(compile(world, type, [{ ...bodies[0], unheard_of: 1 }]).stdout, /unheard_of/);
  });
}
